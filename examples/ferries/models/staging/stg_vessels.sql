SELECT vessel_id, name AS vessel, seats, updated_at FROM __source("vessels")
