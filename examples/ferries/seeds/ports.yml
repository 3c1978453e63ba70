seeds:
  - name: ports
    description: Where the ferries call.
    csv_settings: {delimiter: ";"}
    columns:
      - name: port_code
        type: VARCHAR
        audits: [not_null, unique]
      - name: latitude
        type: DOUBLE
      - name: longitude
        type: DOUBLE
