package sqlite

import (
	"fmt"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// ownSubscriptions returns what the column notify gets in a call that this process holds.
func (o Options) ownSubscriptions() any {
	if len(o.Subscriptions) == 0 {
		return nil
	}
	text, _ := jsonColumn{o.Subscriptions}.Value() // It has only strings.
	return text
}

func (t *tables) Subscriptions(call int64) (subscriptions persist.Subscriptions) {
	stored := value[[]byte](t.session, `SELECT notify FROM calls WHERE id = ?`, call)
	if err := decode("notify", stored, &subscriptions); err != nil {
		t.Skip(&persist.MalformedError{Record: fmt.Sprint("call ", call), Cause: err})
	}
	return subscriptions
}

func (t *tables) AddNotification(target string, notification protocol.Notification) {
	t.batch.changesVersion = true
	expiry := t.Now().Add(t.store.options.Patience).UnixMilli()
	t.write(`INSERT INTO notifications (target, sender, failures, expires_at, body) VALUES (?, 0, 0, ?, ?)`,
		target, expiry, jsonColumn{notification})
}

// takeNotification takes the lock only if there is one to take.
func (t *tables) takeNotification(c *persist.TakeNotification) {
	if t.findNotification(c); c.Seq == 0 {
		return
	}
	t.addOwner(t.id) // Others can now tell that this process lives.
	if t.findNotification(c); c.Seq != 0 {
		t.write(`UPDATE notifications SET sender = ? WHERE seq = ?`, t.id, c.Seq)
	}
}

func (t *tables) findNotification(c *persist.TakeNotification) {
	query := `SELECT seq, sender, failures > 0, body FROM notifications WHERE target = ? ORDER BY failures, seq`
	if c.Untried {
		query = `SELECT seq, sender, false, body FROM notifications WHERE target = ? AND failures = 0 ORDER BY seq`
	}
	c.Seq = 0
	for row := range t.rows(query, c.Target) {
		var seq int64
		var sender persist.Owner
		var body []byte
		t.fail(row.Scan(&seq, &sender, &c.Failed, &body))
		if sender != persist.Nobody && sender != t.id && t.alive(sender) {
			continue
		}
		c.Notification = protocol.Notification{}
		if err := decode("body", body, &c.Notification); err != nil {
			t.Skip(&persist.MalformedError{Record: fmt.Sprint("notification ", seq), Cause: err})
			continue
		}
		c.Seq = seq
		return
	}
}

// settleNotification gives one that has failed the highest count of its target, which puts it last.
func (t *tables) settleNotification(c *persist.SettleNotification) {
	if c.Arrived {
		t.write(`DELETE FROM notifications WHERE seq = ?`, c.Seq)
	} else {
		t.write(`UPDATE notifications AS failed SET sender = 0,
			failures = 1 + (SELECT max(failures) FROM notifications WHERE target = failed.target)
			WHERE seq = ?`, c.Seq)
	}
}
