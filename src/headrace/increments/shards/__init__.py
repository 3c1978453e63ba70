"""Running one query as many tasks, each on a shard of its inputs. Nothing here knows of Ray."""
