# Alert rules for Prometheus: name this file under `rule_files`.
groups:
  - name: bagshift
    rules:
      - alert: BagshiftDeclining
        expr: max by (model, alias, outcome) (bagshift_alias_declining) == 1
        annotations:
          summary: "{{ $labels.model }}:{{ $labels.alias }} has lost accuracy, or a class's recall"
      # About one in twenty of a model's own bags is unfamiliar.
      - alert: BagshiftUnfamiliarBags
        expr: bagshift_alias_unfamiliar_share > 0.25 and bagshift_alias_recent_predictions >= 20
        for: 10m
        annotations:
          summary: "{{ $labels.model }}:{{ $labels.alias }} gets bags unlike those it was fitted on"
      - alert: BagshiftRecordsDropped
        expr: increase(bagshift_records_dropped_total[15m]) > 0
        annotations:
          summary: Predictions are being answered without a record
