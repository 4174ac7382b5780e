-- What a sweep's plan says of its runs, and which procedures choose among them.

ALTER TABLE _sweep ADD COLUMN design TEXT NOT NULL DEFAULT '{}';  -- A serialized Design.
UPDATE _sweep SET design = json_object('seed_rule', json_object(
    'min', min_seeds, 'max', max_seeds, 'margin', json(quote(margin)), 'metric', metric))
WHERE min_seeds IS NOT NULL;

CREATE TABLE _cell (
  sweep TEXT NOT NULL,
  cell INTEGER NOT NULL,
  labels TEXT NOT NULL,  -- Serialized CellLabels.
  PRIMARY KEY (sweep, cell)
);
-- Arms that a user has steered by name. Any other is as its sweep is.
CREATE TABLE _steered_arm (
  sweep TEXT NOT NULL,
  arm TEXT NOT NULL,
  cancelled INTEGER NOT NULL,
  paused INTEGER NOT NULL,
  PRIMARY KEY (sweep, arm)
);
ALTER TABLE _member ADD COLUMN cell INTEGER;
ALTER TABLE _candidate ADD COLUMN cell INTEGER;

-- Each stored run gets a row of its own, with the labels that UsualLabels would give it.
UPDATE _member SET cell = position;
UPDATE _candidate SET cell = -1 - position;
INSERT INTO _cell
SELECT sweep, cell, json_object(
    'variant', variant, 'placement', placement, 'grid', grid, 'stage', 'verdict',
    'tuned', '{}', 'unit', json_extract(spec, '$.dataset'),
    'layer_mixers', replace(mixers, '"python"', json_quote(variant)),
    'arm', CASE variant WHEN 'standard' THEN 'baseline' ELSE variant || '/' || placement END,
    'point', '' || dense_rank() OVER (ORDER BY json_array_length(mixers), json_remove(
        spec, '$.seed', '$.model.layer_mixers', '$.model.variant_options', '$.model.python',
        '$.variant_versions', '$.fixed_tokens')),
    'has_skip', json(CASE WHEN variant != 'standard' AND instr(mixers, '"standard"')
                          THEN 'true' ELSE 'false' END))
FROM (SELECT sweep, cell, variant, placement, grid, spec, layer_mixers AS mixers
      FROM _member JOIN _spec USING (run)
      UNION ALL
      SELECT sweep, cell, variant, placement, grid, spec, json_extract(spec, '$.model.layer_mixers')
      FROM _candidate);

CREATE VIEW _labelled AS
SELECT sweep, position, labels, json_extract(labels, '$.arm') AS arm,
       json_extract(labels, '$.stage') AS stage, json_extract(labels, '$.tuned') AS tuned
FROM _member CROSS JOIN _cell USING (sweep, cell);

DROP VIEW sweeps;
CREATE VIEW sweeps AS
SELECT name AS sweep, priority, min_seeds, max_seeds, margin, metric,
       (SELECT count(*) FROM _candidate WHERE sweep = name AND in_reserve) AS runs_in_reserve,
       design
FROM _sweep;

DROP VIEW runs;
CREATE VIEW runs AS
SELECT sweep, m.run AS run, variant, placement, seed, grid, state, attempts, parameters,
       (SELECT dir FROM _location) || '/runs/' || m.run || '/' || model AS model_dir,
       position, steps,
       ifnull((SELECT step FROM _cursor WHERE run = m.run AND rank = 0), m.step) AS step,
       json_extract(labels, '$.layer_mixers') AS layer_mixers,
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
        WHERE sweep = m.sweep AND suite = m.suite AND run = m.run) AS evaluated,
       labels, arm, stage, tuned
FROM _listed AS m CROSS JOIN _labelled USING (sweep, position) JOIN _spec AS s ON s.run = m.run
LEFT JOIN _attempt AS a ON a.run = m.run AND a.attempt = m.attempts;

DROP VIEW results;
CREATE VIEW results AS
SELECT sweep, m.run AS run, variant, placement, seed, grid, metric,
       ifnull(value, 9e999) AS value, value IS NULL AS is_nan, state, position,
       NULL AS evaluation, attempts AS attempt, arm, stage, tuned
FROM _listed AS m CROSS JOIN _labelled USING (sweep, position) JOIN _result ON _result.run = m.run
UNION ALL
SELECT m.sweep, m.run, variant, placement, seed, grid, metric, ifnull(value, 9e999),
       value IS NULL, state, position, w.evaluation, attempt, arm, stage, tuned
FROM _listed AS m CROSS JOIN _labelled USING (sweep, position)
CROSS JOIN _suite AS w ON w.sweep = m.sweep AND w.suite = m.suite
CROSS JOIN _score AS s ON s.run = m.run AND s.evaluation = w.evaluation
CROSS JOIN _evaluated AS e ON e.run = m.run AND e.evaluation = w.evaluation
UNION ALL
SELECT sweep, run, variant, placement, seed, grid, 'average.' || kind, ifnull(value, 9e999),
       value IS NULL, state, position, evaluation, attempt, arm, stage, tuned
FROM _average CROSS JOIN _labelled USING (sweep, position);
