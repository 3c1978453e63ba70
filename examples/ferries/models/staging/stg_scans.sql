SELECT scan_id, booking_id, upper(gate) AS gate, scanned_at FROM __source("gate_scans")
