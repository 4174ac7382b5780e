# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a run that stands still is stalled, unless it has made all its steps
    interval: 1m
    input_series:
      - {series: 'ablate_run_progress_age_seconds{run="stuck"}', values: 0+60x10}
      - {series: 'ablate_run_step{run="stuck"}', values: 40x10}
      - {series: 'ablate_run_target_steps{run="stuck"}', values: 100x10}
      - {series: 'ablate_run_progress_age_seconds{run="fine"}', values: 2x10}
      - {series: 'ablate_run_step{run="fine"}', values: 0+5x10}
      - {series: 'ablate_run_target_steps{run="fine"}', values: 100x10}
      - {series: 'ablate_run_progress_age_seconds{run="evaluating"}', values: 0+60x10}
      - {series: 'ablate_run_step{run="evaluating"}', values: 100x10}
      - {series: 'ablate_run_target_steps{run="evaluating"}', values: 100x10}
    alert_rule_test:
      - {alertname: AblateRunStalled, eval_time: 6m}
      - alertname: AblateRunStalled
        eval_time: 7m
        exp_alerts:
          - exp_labels: {run: stuck, severity: warning}
            exp_annotations:
              summary: Run stuck has made no step for 7m 0s.
              description: See `ablate logs stuck`.

  - name: a lost worker is news for a while, and one that leaves or a counter's reset is none
    interval: 1m
    input_series:
      - {series: 'ablate_worker_departures_total{cause="lost"}', values: 0x4 1x25 0x10}
      - {series: 'ablate_worker_departures_total{cause="left"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: AblateWorkerLost, eval_time: 4m}
      - alertname: AblateWorkerLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cause: lost, severity: warning}
            exp_annotations:
              summary: A worker fell silent in the last 15 minutes, and its runs were queued again.
              description: The coordinator's log names it.
      - {alertname: AblateWorkerLost, eval_time: 21m}
      - {alertname: AblateWorkerLost, eval_time: 35m}

  - name: a slot that is set aside stays news while it is tried again, and is none once it works
    interval: 1m
    input_series:
      - {series: 'ablate_worker_set_aside_slots{worker="node7"}', values: 0x4 1x2 0 1x2 0x20}
      - {series: 'ablate_worker_set_aside_slots{worker="node8"}', values: 0x32}
    alert_rule_test:
      - {alertname: AblateSlotSetAside, eval_time: 4m}
      - alertname: AblateSlotSetAside
        eval_time: 8m
        exp_alerts:
          - exp_labels: {worker: node7, severity: warning}
            exp_annotations:
              summary: Runs kept failing on some slots of node7 in the last 15 minutes.
              description: "`ablate workers` and the coordinator's log name the slots and the cause."
      - {alertname: AblateSlotSetAside, eval_time: 27m}

  - name: runs that diverge or fail are told apart from each other and from those that succeed
    interval: 1m
    input_series:
      - {series: 'ablate_runs_ended_total{state="succeeded"}', values: 0+1x30}
      - {series: 'ablate_runs_ended_total{state="diverged"}', values: 0x2 1x28}
      - {series: 'ablate_runs_ended_total{state="failed"}', values: 0x24 1x6}
    alert_rule_test:
      - {alertname: AblateRunDiverged, eval_time: 2m}
      - alertname: AblateRunDiverged
        eval_time: 3m
        exp_alerts:
          - exp_labels: {state: diverged, severity: info}
            exp_annotations:
              summary: A run diverged in the last 15 minutes.
              description: "`ablate watch` names it. It counts as a result, and is not tried again."
      - {alertname: AblateRunFailed, eval_time: 3m}
      - {alertname: AblateRunDiverged, eval_time: 26m}
      - alertname: AblateRunFailed
        eval_time: 26m
        exp_alerts:
          - exp_labels: {state: failed, severity: warning}
            exp_annotations:
              summary: A run failed for good in the last 15 minutes.
              description: "`ablate status` says why, and `ablate retry` queues it again."

  - name: the disk fills, and then the database cannot be written
    interval: 1m
    input_series:
      - {series: ablate_disk_size_bytes, values: 1000x12}
      - {series: ablate_disk_available_bytes, values: 110x4 50x7}
      - {series: ablate_database_writable, values: 1x8 0x3}
    alert_rule_test:
      - {alertname: AblateDiskNearlyFull, eval_time: 6m}
      - alertname: AblateDiskNearlyFull
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The coordinator's disk has 5% left.
              description: "`ablate gc` removes what no sweep needs."
      - {alertname: AblateDatabaseUnwritable, eval_time: 9m}
      - alertname: AblateDatabaseUnwritable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The coordinator cannot write to its database.
              description: "`ablate status` shows the cause."

  - name: slots are idle only where that same coordinator has a queue
    interval: 1m
    input_series:
      - {series: 'ablate_slots{instance="blocked", state="free"}', values: 3x12}
      - {series: 'ablate_queue_depth{instance="blocked"}', values: 5x12}
      - {series: 'ablate_slots{instance="full", state="free"}', values: 0x12}
      - {series: 'ablate_slots{instance="full", state="busy"}', values: 8x12}
      - {series: 'ablate_queue_depth{instance="full"}', values: 5x12}
      - {series: 'ablate_slots{instance="done", state="free"}', values: 8x12}
      - {series: 'ablate_queue_depth{instance="done"}', values: 0x12}
    alert_rule_test:
      - {alertname: AblateSlotsIdleWithQueue, eval_time: 9m}
      - alertname: AblateSlotsIdleWithQueue
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: blocked, state: free, severity: warning}
            exp_annotations:
              summary: Runs are queued while slots are free (3).
              description: "`ablate status` says why each run waits."

  - name: a quick restart of the coordinator is no outage
    interval: 1m
    input_series:
      - {series: 'up{job="ablate", instance="lab:9470"}', values: 1 0 1 1 0 0 0}
    alert_rule_test:
      - {alertname: AblateCoordinatorDown, eval_time: 1m}
      - alertname: AblateCoordinatorDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: ablate, instance: "lab:9470", severity: critical}
            exp_annotations:
              summary: The coordinator at lab:9470 does not answer.
              description: Runs under way go on, and a restart adopts them.
