sources:
  - name: sailings
    description: The harbour office's log. A cancelled sailing has no departure.
    expression: FROM read_csv('data/sailings.csv') WHERE scheduled_at < '@@as_of'
    columns:
      - name: sailing_id
        type: INTEGER
        audits: [not_null, unique]
      - name: scheduled_at
        type: TIMESTAMP
        nullable: false
      - name: departed_at
        type: TIMESTAMP
    freshness:
      column: scheduled_at
      age_policy: {warn_after: 2d}

  - name: booking_changes
    description: One row each time a booking is made or refunded.
    expression: FROM read_csv('data/booking_changes.csv') WHERE changed_at < '@@as_of'
    columns:
      - name: booking_id
        type: INTEGER
        nullable: false
      - name: price_cents
        type: INTEGER
      - name: status
        audits:
          - accepted_values: {values: [PAID, REFUNDED]}
    freshness:
      column: changed_at
      age_policy: {warn_after: 6h}

  - name: gate_scans
    description: Tickets scanned at the gangway.
    expression: FROM read_csv('data/gate_scans.csv') WHERE scanned_at < '@@as_of'
    columns:
      - name: scan_id
        type: BIGINT
        audits: [unique]

  - name: vessels
    description: The fleet register, which keeps only each vessel's present state.
    expression: |
      FROM read_csv('data/vessels.csv')
      WHERE updated_at < '@@as_of'
      QUALIFY updated_at = max(updated_at) OVER (PARTITION BY vessel_id)
    columns:
      - name: vessel_id
        type: INTEGER
        audits: [not_null, unique]
      - name: seats
        type: INTEGER

  - name: fare_lists
    description: The whole list of fares, as printed each Monday.
    expression: FROM read_csv('data/fare_lists.csv') WHERE listed_on < '@@as_of'
