ablate_folder(client/report USES client/access)

# The page is compiled in. Its modules become one script, without their import lines and with main.js
# last. So their top-level names must differ, and only main.js may use another's as it loads.
file(GLOB modules page/*.js)
list(FILTER modules EXCLUDE REGEX "/main\\.js$")
list(APPEND modules page/main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  page page/index.html page/style.css ${modules})
set(script "")
foreach(module IN LISTS modules)
  file(READ ${module} code)
  string(REGEX REPLACE "\nimport [^;]*;" "" code "\n${code}")
  string(APPEND script "${code}")
endforeach()
file(READ page/index.html html)
file(READ page/style.css style)
file(CONFIGURE OUTPUT report_page.inc @ONLY CONTENT [[
constexpr std::string_view kHtml = R"embedded(@html@)embedded";
constexpr std::string_view kStyle = R"embedded(@style@)embedded";
constexpr std::string_view kScript = R"embedded(@script@)embedded";
]])
target_include_directories(ablate_client_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
