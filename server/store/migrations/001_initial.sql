-- Tables start with an underscore and are private. Views are what users query.
-- Old clients parse this schema too, so it keeps to the syntax of SQLite 3.31.

-- One row: where the coordinator last found its folder. All other paths are relative to it.
CREATE TABLE _location (dir TEXT NOT NULL);
INSERT INTO _location VALUES ('');

CREATE TABLE _sweep (
  submitted INTEGER PRIMARY KEY,  -- Rises with each submission.
  name TEXT NOT NULL UNIQUE,
  priority INTEGER NOT NULL,
  paused INTEGER NOT NULL DEFAULT 0,
  cancelled INTEGER NOT NULL DEFAULT 0,
  -- Its rule for adaptive seeds, or four times NULL.
  min_seeds INTEGER,
  max_seeds INTEGER,
  margin REAL,
  metric TEXT
);

CREATE TABLE _worker (
  name TEXT NOT NULL PRIMARY KEY,
  host TEXT NOT NULL DEFAULT '',
  drained INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- What never changes about a run. The spec is last, because it can be long.
CREATE TABLE _spec (
  run TEXT NOT NULL PRIMARY KEY,
  parameters INTEGER NOT NULL,
  dataset TEXT NOT NULL,
  layer_mixers TEXT NOT NULL,
  spec TEXT NOT NULL
);

CREATE TABLE _run (
  run TEXT NOT NULL PRIMARY KEY REFERENCES _spec,
  state TEXT NOT NULL,
  attempts INTEGER NOT NULL,
  crashes INTEGER NOT NULL,
  steps INTEGER NOT NULL,
  needs_code INTEGER NOT NULL DEFAULT 0,  -- Its spec has a user's Python source.
  step INTEGER NOT NULL,  -- While it has an attempt, _cursor's is newer.
  saved_step INTEGER NOT NULL,
  asked TEXT NOT NULL,
  settled TEXT NOT NULL,
  device_model TEXT NOT NULL,
  message TEXT NOT NULL,
  result_attempt INTEGER NOT NULL,  -- The one that ended its training, or 0.
  model TEXT  -- The model folder, within the run's.
) WITHOUT ROWID;

-- The latest definition of each sweep.
CREATE TABLE _member (
  sweep TEXT NOT NULL,
  position INTEGER NOT NULL,
  run TEXT NOT NULL REFERENCES _spec,
  variant TEXT NOT NULL,
  placement TEXT NOT NULL,
  seed INTEGER NOT NULL,
  grid TEXT NOT NULL,
  suite INTEGER NOT NULL,  -- 0 if it wants no evaluation.
  PRIMARY KEY (sweep, position)
) WITHOUT ROWID;
CREATE INDEX _member_by_run ON _member (run);

-- Every run that was submitted with a rule for seeds, in that order. One that is not in _member too
-- is in reserve, and no other table need know of it.
CREATE TABLE _candidate (
  sweep TEXT NOT NULL,
  position INTEGER NOT NULL,
  run TEXT NOT NULL,
  in_reserve INTEGER NOT NULL,
  variant TEXT NOT NULL,
  placement TEXT NOT NULL,
  seed INTEGER NOT NULL,
  grid TEXT NOT NULL,
  suite INTEGER NOT NULL,
  execution TEXT NOT NULL,
  spec TEXT NOT NULL,
  PRIMARY KEY (sweep, position)
);
CREATE INDEX _candidate_by_run ON _candidate (run);

-- The sets of evaluations that a sweep's runs share.
CREATE TABLE _suite (
  sweep TEXT NOT NULL,
  suite INTEGER NOT NULL,
  evaluation TEXT NOT NULL,
  PRIMARY KEY (sweep, suite, evaluation)
) WITHOUT ROWID;

CREATE TABLE _attempt (
  run TEXT NOT NULL REFERENCES _spec,
  attempt INTEGER NOT NULL,
  execution TEXT NOT NULL,
  ranks INTEGER NOT NULL,
  micro_batch INTEGER NOT NULL,
  threads INTEGER NOT NULL,
  device TEXT NOT NULL,
  device_model TEXT NOT NULL DEFAULT '',
  rendezvous_host TEXT NOT NULL DEFAULT '',
  rendezvous_port INTEGER NOT NULL DEFAULT 0,
  stop INTEGER NOT NULL DEFAULT 0,
  evaluations TEXT,  -- A JSON array of digests, or NULL if it trains.
  kernels TEXT,
  ablate_version TEXT,
  libtorch_version TEXT,
  first_step INTEGER,
  started_at TEXT NOT NULL,
  ended_at TEXT,
  outcome TEXT,  -- NULL while it runs.
  message TEXT,
  failed_rank INTEGER,
  log_tail TEXT,  -- The last lines of that rank's log.
  PRIMARY KEY (run, attempt)
) WITHOUT ROWID;

CREATE TABLE _rank (
  run TEXT NOT NULL,
  attempt INTEGER NOT NULL,
  rank INTEGER NOT NULL,
  worker TEXT NOT NULL,
  incarnation TEXT NOT NULL,
  host TEXT NOT NULL,
  slots TEXT NOT NULL,  -- A JSON array.
  outcome TEXT,  -- If it finished while its gang went on.
  PRIMARY KEY (run, attempt, rank),
  FOREIGN KEY (run, attempt) REFERENCES _attempt
) WITHOUT ROWID;

-- How far each rank of a current attempt has reported. Every report changes this, so it is kept
-- narrow and apart: a thousand ranks then share a dozen pages.
CREATE TABLE _cursor (
  run TEXT NOT NULL,
  rank INTEGER NOT NULL,
  step INTEGER,  -- The run's, in rank 0's row.
  next_event INTEGER NOT NULL DEFAULT 0,
  log_end INTEGER NOT NULL DEFAULT 0,
  log_rest BLOB NOT NULL DEFAULT x'',  -- The start of a character that is not yet whole.
  PRIMARY KEY (run, rank)
) WITHOUT ROWID;

CREATE TABLE _log (
  run TEXT NOT NULL,
  attempt INTEGER NOT NULL,
  rank INTEGER NOT NULL,
  position INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (run, attempt, rank, position)
);

CREATE TABLE _evaluated (
  run TEXT NOT NULL REFERENCES _spec,
  evaluation TEXT NOT NULL,
  attempt INTEGER NOT NULL,
  has_indicators INTEGER NOT NULL,
  PRIMARY KEY (run, evaluation)
) WITHOUT ROWID;

-- In the next four tables a NULL value is NaN, which SQLite cannot hold.
CREATE TABLE _point (
  run TEXT NOT NULL,
  step INTEGER NOT NULL,
  metric TEXT NOT NULL,
  value REAL,
  PRIMARY KEY (run, step, metric)
) WITHOUT ROWID;

CREATE TABLE _result (
  run TEXT NOT NULL REFERENCES _spec,
  metric TEXT NOT NULL,
  value REAL,
  PRIMARY KEY (run, metric)
) WITHOUT ROWID;

CREATE TABLE _score (
  run TEXT NOT NULL,
  evaluation TEXT NOT NULL,
  metric TEXT NOT NULL,
  value REAL,
  PRIMARY KEY (run, evaluation, metric),
  FOREIGN KEY (run, evaluation) REFERENCES _evaluated
) WITHOUT ROWID;

CREATE TABLE _indicator (
  run TEXT NOT NULL,
  evaluation TEXT NOT NULL,
  layer INTEGER NOT NULL,
  mixer TEXT NOT NULL,
  indicator TEXT NOT NULL,
  value REAL,
  PRIMARY KEY (run, evaluation, layer, indicator),
  FOREIGN KEY (run, evaluation) REFERENCES _evaluated
) WITHOUT ROWID;

CREATE VIEW sweeps AS
SELECT name AS sweep, priority, min_seeds, max_seeds, margin, metric,
       (SELECT count(*) FROM _candidate WHERE sweep = name AND in_reserve) AS runs_in_reserve
FROM _sweep;

CREATE VIEW attempts AS
SELECT a.run AS run, a.attempt AS attempt, worker, kernels, device, threads,
       CASE WHEN evaluations IS NULL THEN micro_batch END AS micro_batch,
       a.outcome AS outcome, nullif(message, '') AS message, first_step, started_at, ended_at,
       ranks, nullif(device_model, '') AS device_model,
       (SELECT group_concat(DISTINCT host) FROM _rank WHERE run = a.run AND attempt = a.attempt)
           AS hosts,
       failed_rank, log_tail,
       (SELECT nullif(substr(
            CASE p.ranks WHEN a.ranks THEN '' ELSE ', ranks ' || p.ranks || ' -> ' || a.ranks END ||
            CASE p.micro_batch WHEN a.micro_batch THEN ''
                 ELSE ', micro_batch ' || p.micro_batch || ' -> ' || a.micro_batch END ||
            CASE p.threads WHEN a.threads THEN ''
                 ELSE ', threads ' || p.threads || ' -> ' || a.threads END ||
            CASE p.device WHEN a.device THEN ''
                 ELSE ', device ' || p.device || ' -> ' || a.device END ||
            CASE p.device_model WHEN a.device_model THEN ''
                 ELSE ', device_model ' || p.device_model || ' -> ' || a.device_model END, 3), '')
        FROM _attempt AS p
        WHERE p.run = a.run AND p.attempt = a.attempt - 1 AND a.evaluations IS NULL) AS changes,
       CASE WHEN evaluations IS NULL THEN 'training' ELSE 'evaluation' END AS kind,
       ablate_version, libtorch_version
FROM _attempt AS a JOIN _rank AS r ON r.run = a.run AND r.attempt = a.attempt AND r.rank = 0;

-- Each run of each sweep, with the state that this sweep sees, as StateFor has it.
CREATE VIEW _listed AS
SELECT m.sweep AS sweep, position, m.run AS run, variant, placement, seed, grid, suite,
       CASE WHEN result_attempt = 0 OR state = 'diverged' THEN state
            WHEN NOT EXISTS (
                SELECT 1 FROM _suite AS w WHERE w.sweep = m.sweep AND w.suite = m.suite
                AND NOT EXISTS (SELECT 1 FROM _evaluated WHERE run = m.run
                                AND evaluation = w.evaluation)) THEN 'succeeded'
            WHEN state = 'succeeded' THEN 'cancelled'
            ELSE state END AS state,
       attempts AS last_attempt, ifnull(nullif(result_attempt, 0), attempts) AS attempts, steps,
       step, message, model
FROM _member AS m JOIN _run AS r ON r.run = m.run;

CREATE VIEW runs AS
SELECT sweep, m.run AS run, variant, placement, seed, grid, state, attempts, parameters,
       (SELECT dir FROM _location) || '/runs/' || m.run || '/' || model AS model_dir,
       position, steps,
       ifnull((SELECT step FROM _cursor WHERE run = m.run AND rank = 0), m.step) AS step,
       replace(layer_mixers, '"python"',
               '"' || replace(replace(variant, '\', '\\'), '"', '\"') || '"') AS layer_mixers,
       CASE state WHEN 'succeeded' THEN NULL ELSE nullif(m.message, '') END ||
           ifnull((SELECT printf('%sThe log of rank %d ends:%s%s', char(10), failed_rank, char(10),
                                 log_tail)
                   FROM _attempt WHERE state = 'failed' AND run = m.run AND attempt = last_attempt
                   AND log_tail IS NOT NULL), '') AS message,
       (SELECT dir FROM _location) || '/runs/' || m.run AS run_dir,
       (SELECT priority FROM _sweep WHERE name = m.sweep) AS priority,
       ranks, micro_batch, threads, device,
       (SELECT group_concat('attempt ' || attempt || ': ' || changes, '; ') FROM attempts
        WHERE run = m.run) AS changes,
       dataset, spec,
       (SELECT count(*) FROM _suite WHERE sweep = m.sweep AND suite = m.suite) AS evaluations,
       (SELECT count(*) FROM _suite JOIN _evaluated USING (evaluation)
        WHERE sweep = m.sweep AND suite = m.suite AND run = m.run) AS evaluated
FROM _listed AS m JOIN _spec AS s ON s.run = m.run
LEFT JOIN _attempt AS a ON a.run = m.run AND a.attempt = m.attempts;

-- The scores of the seven tasks that average.KIND is the mean of.
CREATE VIEW _averaged AS
SELECT sweep, suite, s.run AS run, w.evaluation AS evaluation, attempt, value,
       substr(metric, instr(metric, '.') + 1) AS kind
FROM _suite AS w CROSS JOIN _evaluated AS e ON e.evaluation = w.evaluation
CROSS JOIN _score AS s ON s.run = e.run AND s.evaluation = e.evaluation
WHERE substr(metric, 1, instr(metric, '.') - 1)
      IN ('arc_easy', 'boolq', 'copa', 'piqa', 'sciq', 'rte', 'hellaswag');

-- Without GROUP BY, so that SQLite can look up one run without computing them all.
CREATE VIEW _average AS
SELECT sweep, run, variant, placement, seed, grid, state, position, k.column1 AS kind,
       (SELECT CASE count(value) WHEN 7 THEN avg(value) END FROM _averaged AS p
        WHERE (p.sweep, p.suite, p.run, p.kind) = (m.sweep, m.suite, m.run, k.column1)) AS value,
       (SELECT group_concat(evaluation) FROM _averaged AS p
        WHERE (p.sweep, p.suite, p.run, p.kind) = (m.sweep, m.suite, m.run, k.column1))
           AS evaluation,
       (SELECT max(attempt) FROM _averaged AS p
        WHERE (p.sweep, p.suite, p.run, p.kind) = (m.sweep, m.suite, m.run, k.column1)) AS attempt
FROM _listed AS m CROSS JOIN (VALUES ('acc'), ('acc_skip'), ('chance'), ('majority')) AS k
WHERE suite != 0 AND 7 = (
    SELECT count(*) FROM _averaged AS p
    WHERE (p.sweep, p.suite, p.run, p.kind) = (m.sweep, m.suite, m.run, k.column1));

-- NULL would sort first and slip out of AVG unseen, so NaN shows as infinity, which 9e999 is.
CREATE VIEW results AS
SELECT sweep, m.run AS run, variant, placement, seed, grid, metric,
       ifnull(value, 9e999) AS value, value IS NULL AS is_nan, state, position,
       NULL AS evaluation, attempts AS attempt
FROM _listed AS m JOIN _result ON _result.run = m.run
UNION ALL
SELECT m.sweep, m.run, variant, placement, seed, grid, metric, ifnull(value, 9e999),
       value IS NULL, state, position, w.evaluation, attempt
FROM _listed AS m CROSS JOIN _suite AS w ON w.sweep = m.sweep AND w.suite = m.suite
CROSS JOIN _score AS s ON s.run = m.run AND s.evaluation = w.evaluation
CROSS JOIN _evaluated AS e ON e.run = m.run AND e.evaluation = w.evaluation
UNION ALL
SELECT sweep, run, variant, placement, seed, grid, 'average.' || kind, ifnull(value, 9e999),
       value IS NULL, state, position, evaluation, attempt
FROM _average;

CREATE VIEW curves AS
SELECT run, step, metric, ifnull(value, 9e999) AS value, value IS NULL AS is_nan FROM _point;

-- Of several evaluations of a run's indicators, the one that was asked for last.
CREATE VIEW indicators AS
SELECT e.run AS run, layer, mixer, indicator, ifnull(value, 9e999) AS value,
       value IS NULL AS is_nan, e.evaluation AS evaluation, attempt
FROM _evaluated AS e CROSS JOIN _indicator AS i ON i.run = e.run AND i.evaluation = e.evaluation
WHERE has_indicators AND e.evaluation = (
    SELECT o.evaluation FROM _evaluated AS o
    LEFT JOIN _member AS m ON m.run = o.run
        AND EXISTS (SELECT 1 FROM _suite
                    WHERE sweep = m.sweep AND suite = m.suite AND evaluation = o.evaluation)
    LEFT JOIN _sweep ON name = m.sweep
    WHERE o.run = e.run AND o.has_indicators ORDER BY submitted DESC, o.attempt DESC LIMIT 1);

CREATE VIEW logs AS
SELECT run, attempt, rank, position, text, position + length(CAST(text AS BLOB)) AS next_position
FROM _log;
