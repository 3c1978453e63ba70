MODEL (description "A draft, which is not built.", enabled false);

SELECT gate, max(scans) AS most_scans FROM __ref("gate_hours") GROUP BY gate
