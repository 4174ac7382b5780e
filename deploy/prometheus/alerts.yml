groups:
  - name: ablate
    rules:
      # Below a worker's --hang-timeout, after which the attempt is killed and its age starts anew.
      # A run that has made all its steps is being validated or evaluated, and makes no more.
      - alert: AblateRunStalled
        expr: >
          ablate_run_progress_age_seconds > 300
          and ablate_run_step < ablate_run_target_steps
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Run {{ $labels.run }} has made no step for {{ $value | humanizeDuration }}.
          description: See `ablate logs {{ $labels.run }}`.

      - alert: AblateWorkerLost
        expr: increase(ablate_worker_departures_total{cause="lost"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A worker fell silent in the last 15 minutes, and its runs were queued again.
          description: The coordinator's log names it.

      # A slot that is set aside is back in service now and then, to be tried again.
      - alert: AblateSlotSetAside
        expr: max_over_time(ablate_worker_set_aside_slots[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Runs kept failing on some slots of {{ $labels.worker }} in the last 15 minutes.
          description: "`ablate workers` and the coordinator's log name the slots and the cause."

      - alert: AblateRunDiverged
        expr: increase(ablate_runs_ended_total{state="diverged"}[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: A run diverged in the last 15 minutes.
          description: "`ablate watch` names it. It counts as a result, and is not tried again."

      - alert: AblateRunFailed
        expr: increase(ablate_runs_ended_total{state="failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A run failed for good in the last 15 minutes.
          description: "`ablate status` says why, and `ablate retry` queues it again."

      - alert: AblateDiskNearlyFull
        expr: ablate_disk_available_bytes / ablate_disk_size_bytes < 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The coordinator's disk has {{ $value | humanizePercentage }} left.
          description: "`ablate gc` removes what no sweep needs."

      - alert: AblateDatabaseUnwritable
        expr: ablate_database_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The coordinator cannot write to its database.
          description: "`ablate status` shows the cause."

      - alert: AblateSlotsIdleWithQueue
        expr: ablate_slots{state="free"} > 0 and ignoring (state) ablate_queue_depth > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Runs are queued while slots are free ({{ $value }}).
          description: "`ablate status` says why each run waits."

      - alert: AblateCoordinatorDown
        expr: up{job="ablate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The coordinator at {{ $labels.instance }} does not answer.
          description: Runs under way go on, and a restart adopts them.
