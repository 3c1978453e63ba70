sources:
  - name: raw_orders
    description: Orders as the tills export them.
    expression: SELECT * FROM read_csv('data/orders.csv')
    columns:
      - name: order_id
        audits: [not_null, unique]
      - name: amount
        type: DECIMAL(10, 2)
