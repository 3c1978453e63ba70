"""Stands in for the shop's application. Each run trades for one more day in target/app.db."""

import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

SCHEMA = """
CREATE TABLE IF NOT EXISTS plants (id INTEGER PRIMARY KEY, name TEXT, price DECIMAL(6, 2));
CREATE TABLE IF NOT EXISTS orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, placed_at DATETIME, refunded BOOLEAN DEFAULT 0
);
CREATE TABLE IF NOT EXISTS order_lines (
    order_id INTEGER REFERENCES orders ON DELETE CASCADE, plant_id INTEGER REFERENCES plants,
    quantity INTEGER, price DECIMAL(6, 2), PRIMARY KEY (order_id, plant_id)
);
INSERT OR IGNORE INTO plants VALUES (1, 'fern', 12.5), (2, 'ivy', 6.95), (3, 'olive tree', 49.99);
PRAGMA foreign_keys = on;
"""


def trade(database: sqlite3.Connection) -> date:
    [(last,)] = database.execute("SELECT date(max(placed_at)) FROM orders")
    day = date.fromisoformat(last) + timedelta(1) if last else date(2026, 4, 1)
    chance = random.Random(day.toordinal())
    earlier = [order for (order,) in database.execute("SELECT id FROM orders WHERE NOT refunded")]
    if earlier:  # The past changes too: one order is refunded, and one is erased.
        refunded, erased = chance.sample(earlier, 2)
        database.execute("UPDATE orders SET refunded = 1 WHERE id = ?", [refunded])
        database.execute("DELETE FROM orders WHERE id = ?", [erased])
    for hour in range(9, 18):
        placed = database.execute(
            "INSERT INTO orders (placed_at) VALUES (?)", [f"{day} {hour:02}:30"]
        )
        for plant in chance.sample([1, 2, 3], chance.randint(1, 2)):
            database.execute(
                "INSERT INTO order_lines SELECT ?, id, ?, price FROM plants WHERE id = ?",
                [placed.lastrowid, chance.randint(1, 4), plant],
            )
    return day


if __name__ == "__main__":
    (folder := Path(__file__).with_name("target")).mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "app.db")) as database, database:
        database.executescript(SCHEMA)
        print(f"Traded on {trade(database)}.")
