# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: two replicas raise one alarm, which clears
    interval: 1m
    input_series:
      - { series: 'coverset_undercovering{model="m",version="2",instance="a"}', values: 0 1 1 0 }
      - { series: 'coverset_undercovering{model="m",version="2",instance="b"}', values: 0 1 1 0 }
    alert_rule_test:
      - { eval_time: 0m, alertname: CoversetUndercovering }
      - eval_time: 1m
        alertname: CoversetUndercovering
        exp_alerts:
          - exp_labels: { model: m, version: "2", severity: critical }
            exp_annotations:
              summary: Version 2 of m misses more labels than it promises. Recalibrate it on recent rows.
      - { eval_time: 3m, alertname: CoversetUndercovering }

  - name: wrong decisions raise their own alert alone
    interval: 1m
    input_series:
      - { series: 'coverset_undercovering{model="m",version="2"}', values: 0 1 }
      - { series: 'coverset_decisions_failing{model="m",version="2"}', values: 0 1 }
    alert_rule_test:
      - { eval_time: 0m, alertname: CoversetDecisionsWrong }
      - { eval_time: 1m, alertname: CoversetUndercovering }
      - eval_time: 1m
        alertname: CoversetDecisionsWrong
        exp_alerts:
          - exp_labels: { model: m, version: "2", severity: critical }
            exp_annotations:
              summary: Version 2 of m decides wrongly more often than its bound allows. Recalibrate it on recent audited rows.

  - name: rows must stay moved for a while
    interval: 1m
    input_series:
      - { series: 'coverset_rows_moved{model="m",version="2"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 5m, alertname: CoversetRowsMoved }
      - eval_time: 16m
        alertname: CoversetRowsMoved
        exp_alerts:
          - exp_labels: { model: m, version: "2", severity: warning }
            exp_annotations:
              summary: The rows of m differ from those that it was calibrated for. Its /monitor names the columns.

  - name: audits must stay unlabelled for days
    interval: 1m
    input_series:
      - { series: 'coverset_audited_rows{model="m",version="2"}', values: 100x4400 }
      - { series: 'coverset_audited_unlabelled_rows{model="m",version="2"}', values: 40x4400 }
    alert_rule_test:
      - { eval_time: 1d, alertname: CoversetAuditsUnlabelled }
      - eval_time: 73h
        alertname: CoversetAuditsUnlabelled
        exp_alerts:
          - exp_labels: { model: m, version: "2", severity: warning }
            exp_annotations:
              summary: 40% of the audited rows of m have no label.

  - name: labels must stay unverified for an hour
    interval: 1m
    input_series:
      - { series: 'coverset_unverified{model="picked",version="2"}', values: 1x70 }
      - { series: 'coverset_unverified{model="in-parts",version="2"}', values: 1x30 0x40 }
    alert_rule_test:
      - { eval_time: 20m, alertname: CoversetUnverified }
      - eval_time: 65m
        alertname: CoversetUnverified
        exp_alerts:
          - exp_labels: { model: picked, version: "2", severity: warning }
            exp_annotations:
              summary: The labelled rows of picked look picked, so nothing checks its coverage.

  - name: sizes and categories count only with enough rows
    interval: 1m
    input_series:
      - { series: 'coverset_served_rows{model="shrunk",version="1"}', values: 5000x40 }
      - { series: 'coverset_served_rows{model="steady",version="1"}', values: 5000x40 }
      - { series: 'coverset_served_rows{model="young",version="1"}', values: 20x40 }
      - { series: 'coverset_recent_mean_set_size{model="shrunk",version="1"}', values: 1.5x40 }
      - { series: 'coverset_recent_mean_set_size{model="steady",version="1"}', values: 2.2x40 }
      - { series: 'coverset_recent_mean_set_size{model="young",version="1"}', values: 3x40 }
      - { series: 'coverset_calibration_mean_set_size{model="shrunk",version="1"}', values: 2x40 }
      - { series: 'coverset_calibration_mean_set_size{model="steady",version="1"}', values: 2x40 }
      - { series: 'coverset_calibration_mean_set_size{model="young",version="1"}', values: 2x40 }
      - { series: 'coverset_recent_unseen_category_share{model="shrunk",version="1"}', values: 0.2x40 }
      - { series: 'coverset_recent_unseen_category_share{model="steady",version="1"}', values: 0.01x40 }
      - { series: 'coverset_recent_unseen_category_share{model="young",version="1"}', values: 0.5x40 }
    alert_rule_test:
      - { eval_time: 20m, alertname: CoversetSetSizesMoved }
      - eval_time: 35m
        alertname: CoversetSetSizesMoved
        exp_alerts:
          - exp_labels: { model: shrunk, version: "1", severity: warning }
            exp_annotations:
              summary: The sets of shrunk differ in size from those at calibration, so its rows have changed.
      - eval_time: 35m
        alertname: CoversetUnseenCategories
        exp_alerts:
          - exp_labels: { model: shrunk, version: "1", severity: warning }
            exp_annotations:
              summary: 20% of the recent rows of shrunk hold a category that it has not seen.

  - name: a week without labels, and an old calibration
    interval: 4m
    input_series:
      - { series: 'coverset_served_rows{model="blind",version="1"}', values: 5000x2600 }
      - { series: 'coverset_served_rows{model="watched",version="1"}', values: 5000x2600 }
      - { series: 'coverset_labelled_rows{model="blind",version="1"}', values: 0x2600 }
      - { series: 'coverset_labelled_rows{model="watched",version="1"}', values: 0x1000 40x1600 }
      - { series: 'coverset_calibration_age_seconds{model="blind",version="1"}', values: 7775900+240x5 }
    alert_rule_test:
      - { eval_time: 6d, alertname: CoversetNoLabels }
      - eval_time: 7d1h
        alertname: CoversetNoLabels
        exp_alerts:
          - exp_labels: { model: blind, version: "1", severity: info }
            exp_annotations:
              summary: No labels have come for blind, so nothing checks its coverage.
      - { eval_time: 0m, alertname: CoversetCalibrationOld }
      - eval_time: 4m
        alertname: CoversetCalibrationOld
        exp_alerts:
          - exp_labels: { model: blind, version: "1", severity: info }
            exp_annotations:
              summary: blind was calibrated more than 90 days ago.

  - name: an outage
    interval: 1m
    input_series:
      - { series: 'coverset_registry_up{instance="a"}', values: 1x9 0x20 }
      - { series: 'coverset_requests_total{route="predict_set",status="200"}', values: 0+600x30 }
      - { series: 'coverset_requests_total{route="predict_set",status="422"}', values: 0+600x30 }
      - { series: 'coverset_requests_total{route="predict_set",status="503"}', values: 0x10 60+60x19 }
    alert_rule_test:
      - { eval_time: 11m, alertname: CoversetRegistryDown }
      - eval_time: 13m
        alertname: CoversetRegistryDown
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations:
              summary: a cannot reach its database, and refuses predictions that have ids.
      - { eval_time: 10m, alertname: CoversetServerErrors }
      - eval_time: 25m
        alertname: CoversetServerErrors
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: More than 1% of requests fail.
