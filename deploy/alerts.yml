# Prometheus rules. docs/guides/monitoring.md explains the metrics; alerts_test.yml tests the rules.
# Every replica reports the same gauges, so `max by` makes one alert of them.
groups:
  - name: coverset-coverage
    rules:
      - alert: CoversetUndercovering
        # No `for`: the alarm allows for chance already.
        # There is one alarm, so wrong decisions raise the next alert in place of this one.
        expr: |
          max by (model, version) (coverset_undercovering) == 1
            unless max by (model, version) (coverset_decisions_failing) == 1
        labels:
          severity: critical
        annotations:
          summary: "Version {{ $labels.version }} of {{ $labels.model }} misses more labels than it promises. Recalibrate it on recent rows."

      - alert: CoversetDecisionsWrong
        expr: max by (model, version) (coverset_decisions_failing) == 1
        labels:
          severity: critical
        annotations:
          summary: "Version {{ $labels.version }} of {{ $labels.model }} decides wrongly more often than its bound allows. Recalibrate it on recent audited rows."

      - alert: CoversetAuditsUnlabelled
        expr: |
          max by (model, version) (
            coverset_audited_unlabelled_rows / coverset_audited_rows > 0.2
            and coverset_audited_rows >= 50
          )
        for: 3d
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the audited rows of {{ $labels.model }} have no label."

      - alert: CoversetUnverified
        expr: max by (model, version) (coverset_unverified) == 1
        # Labels that come in parts look picked until the last part is in.
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The labelled rows of {{ $labels.model }} look picked, so nothing checks its coverage."

      - alert: CoversetSetSizesMoved
        expr: |
          max by (model, version) (
            abs(coverset_recent_mean_set_size / coverset_calibration_mean_set_size - 1) > 0.2
            and coverset_served_rows >= 1000
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The sets of {{ $labels.model }} differ in size from those at calibration, so its rows have changed."

      - alert: CoversetRowsMoved
        expr: max by (model, version) (coverset_rows_moved) == 1
        # One sorted batch looks like a move until other rows follow it.
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The rows of {{ $labels.model }} differ from those that it was calibrated for. Its /monitor names the columns."

      - alert: CoversetUnseenCategories
        expr: |
          max by (model, version) (
            coverset_recent_unseen_category_share > 0.05 and coverset_served_rows >= 200
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the recent rows of {{ $labels.model }} hold a category that it has not seen."

      - alert: CoversetNoLabels
        expr: max by (model, version) (coverset_served_rows >= 1000 and coverset_labelled_rows == 0)
        for: 7d
        labels:
          severity: info
        annotations:
          summary: "No labels have come for {{ $labels.model }}, so nothing checks its coverage."

      - alert: CoversetCalibrationOld
        expr: max by (model, version) (coverset_calibration_age_seconds) > 90 * 86400
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.model }} was calibrated more than 90 days ago."

  - name: coverset-service
    rules:
      - alert: CoversetRegistryDown
        expr: coverset_registry_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database, and refuses predictions that have ids."

      - alert: CoversetServerErrors
        expr: |
          sum(rate(coverset_requests_total{status=~"5..", route!="readyz"}[5m]))
            / sum(rate(coverset_requests_total{route!="readyz"}[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "More than 1% of requests fail."
