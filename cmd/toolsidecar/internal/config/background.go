package config

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// delay is a duration that may be 0.
type delay struct {
	span time.Duration
	set  bool
}

func (delay) wanted() string { return `a duration such as "0s", "30s" or "5m"` }

func (d *delay) UnmarshalJSON(raw []byte) error {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return err
	}
	span, err := str2duration.ParseDuration(text)
	if err == nil && span < 0 {
		return errors.New("it must not be negative")
	}
	*d = delay{span: span, set: true}
	return err
}

// checkBackgroundAfter refuses a background_after that applies to nothing. An MCP server's
// may be meant for its single tools, and background = false turns it off on purpose.
func checkBackgroundAfter(table *node, keys *commonKeys) error {
	at := table.member("background_after")
	saysBackground := func(table *node) bool { return table.member("background") != nil }
	if at == nil || keys.Background || saysBackground(table) {
		return nil
	}
	if slices.ContainsFunc(table.member("tools").all(), saysBackground) {
		return nil
	}
	return at.faultf("it has no effect without background = true")
}

// warnOfEarlyTimeout warns of a background tool that times out before it can become a job.
func (c *Config) warnOfEarlyTimeout(table *node, keys *commonKeys) {
	timeout := time.Duration(keys.Timeout)
	if after := keys.BackgroundAfter; keys.Background && after.set && timeout > 0 && timeout <= after.span {
		c.warnf(table.member("background_after"), "a call times out after %v, before it can become a job", timeout)
	}
}

// MaxWakes returns how often in a row the proxy may wake a thread, or 0 for the default.
func (c *Config) MaxWakes() int { return int(c.settings.MaxWakes) }
