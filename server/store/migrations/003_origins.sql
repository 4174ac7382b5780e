-- Who has submitted each sweep since it was last replaced. A sweep may have none.
CREATE TABLE _origin (
  sweep TEXT NOT NULL,
  user TEXT NOT NULL,
  path TEXT NOT NULL,
  PRIMARY KEY (sweep, user, path)
) WITHOUT ROWID;

CREATE VIEW origins AS SELECT sweep, user, path FROM _origin;
