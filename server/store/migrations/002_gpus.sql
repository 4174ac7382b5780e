-- What an attempt ran with, whether it shared a GPU, and where a run has crashed.

ALTER TABLE _attempt ADD COLUMN replay INTEGER;  -- NULL until its engine has started.
ALTER TABLE _attempt ADD COLUMN fallback TEXT;
ALTER TABLE _attempt ADD COLUMN packages TEXT;  -- A JSON object.
ALTER TABLE _attempt ADD COLUMN shared_gpu INTEGER NOT NULL DEFAULT 0;
-- No engine replayed a pass before this version. Their packages are unknown.
UPDATE _attempt SET replay = 0 WHERE kernels IS NOT NULL;

-- A JSON array with [worker, site, counts, suspect] for each crash, or NULL without any.
ALTER TABLE _run ADD COLUMN crashed_on TEXT;
ALTER TABLE _run ADD COLUMN needs_whole_gpu INTEGER NOT NULL DEFAULT 0;

DROP VIEW attempts;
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
       ablate_version, libtorch_version, replay, fallback, packages, shared_gpu
FROM _attempt AS a JOIN _rank AS r ON r.run = a.run AND r.attempt = a.attempt AND r.rank = 0;
