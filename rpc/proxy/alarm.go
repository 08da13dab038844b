package proxy

import "time"

// alarm runs a function under the session's lock after a while. Its zero value is not set.
type alarm struct{ timer *time.Timer }

// setAlarmLocked replaces whatever the alarm was set to.
func (s *session) setAlarmLocked(a *alarm, after time.Duration, ring func()) {
	a.stop()
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		s.locked(func() {
			if a.timer == timer && !s.suspended { // It may have been stopped while this waited for the lock.
				a.timer = nil
				ring()
			}
		})
	})
	a.timer = timer
}

func (a *alarm) isSet() bool { return a.timer != nil }

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}
