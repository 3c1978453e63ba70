sources:
  - name: hires
    description: A week of made-up hires.
    expression: read_csv('data/hires.csv')
    columns:
      - name: hire_id
        audits: [not_null, unique]
  - name: stations
    expression: read_csv('data/stations.csv')
    columns:
      - name: station_id
        audits: [unique]
