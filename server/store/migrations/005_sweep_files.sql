-- The text of each sweep as it was last submitted, and what a bundle needs beside it.
CREATE TABLE _sweep_file (
  sweep TEXT NOT NULL,
  path TEXT NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (sweep, path)
);

CREATE VIEW sweep_files AS SELECT sweep, path, text FROM _sweep_file;
