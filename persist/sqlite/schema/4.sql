-- Format 4. A key begins with the ends of its thread's id and its call's, so that calls
-- which are made together share a page of the key index. See persist.NewKey.

CREATE TEMP TABLE new_keys (old BLOB PRIMARY KEY, new BLOB) WITHOUT ROWID;
-- A call that has moved keeps its first ids in call_keys, so those come first.
INSERT OR IGNORE INTO new_keys
	SELECT key, CAST(substr(CAST('    ' || thread_id AS BLOB), -4)
		|| substr(CAST('        ' || call_id AS BLOB), -8) || substr(key, 13) AS BLOB)
	FROM (SELECT key, thread_id, call_id FROM call_keys UNION ALL SELECT key, thread_id, call_id FROM calls);
UPDATE call_keys SET key = (SELECT new FROM new_keys WHERE old = key);
UPDATE calls SET key = (SELECT new FROM new_keys WHERE old = key),
	parent = coalesce((SELECT new FROM new_keys WHERE old = parent), parent);
DROP TABLE new_keys;
