sources:
  - name: winds
    description: Each day's strongest gust at the harbour mouth.
    managed: true
    write_strategy: append
    cursor_column: day
    columns:
      - name: day
        type: DATE
        audits: [not_null, unique]
      - name: knots
        type: INTEGER
