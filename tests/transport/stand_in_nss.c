// A source of host names for /etc/nsswitch.conf that, like systemd's myhostname, is neither DNS nor
// /etc/hosts. It knows the host "alder".
#include <arpa/inet.h>
#include <netdb.h>
#include <nss.h>
#include <string.h>

enum nss_status _nss_standin_gethostbyname2_r(const char* name, int family, struct hostent* host,
                                              char* buffer, size_t size, int* error,
                                              int* host_error) {
  static in_addr_t address;
  static char* addresses[] = {(char*)&address, NULL};
  static char* aliases[] = {NULL};
  if (family != AF_INET || strcmp(name, "alder") != 0) {
    *host_error = HOST_NOT_FOUND;
    return NSS_STATUS_NOTFOUND;
  }
  address = inet_addr("198.51.100.1");
  *host = (struct hostent){"alder", aliases, AF_INET, sizeof address, addresses};
  return NSS_STATUS_SUCCESS;
}
