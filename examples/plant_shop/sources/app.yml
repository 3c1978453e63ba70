# Each mirrors a table of the application. For a server, write its address in place of the path.
sources:
  - {name: plants, from: target/app.db, from_table: plants}
  - {name: orders, from: target/app.db, from_table: orders, write_strategy: merge, unique_key: [id]}
  - {name: order_lines, from: target/app.db, from_table: order_lines,
     write_strategy: merge, unique_key: [order_id, plant_id]}
