package dyntools_test

// This file has the model of a write: how a crash cuts it, and the policy of
// [persist.Queue] for one that fails.

import "slices"

// modelWrite is a write that must happen.
type modelWrite struct {
	kind  string
	apply func()
	// needless, if set, reports that the write would now change nothing.
	needless func() bool
}

// commit makes a write, unless the process crashes first. It reports whether the process lives.
func (m *model) commit(p *modelProcess, kind string, write func()) bool {
	cut := m.step.cut
	if cut.commit != kind || p.number != m.step.process {
		write()
		return true
	}
	if cut.after {
		write()
	}
	m.saw("crash: " + cut.String())
	m.crash(p)
	return false
}

// require is commit for a write that must happen. If it cannot now, it is delayed.
func (m *model) require(p *modelProcess, write modelWrite) bool {
	if p.fault == "" {
		return m.commit(p, write.kind, write.apply)
	}
	m.saw("write: delayed")
	p.delayed = append(p.delayed, write)
	return true
}

func (m *model) mend(p *modelProcess) {
	for _, write := range p.delayed {
		m.saw("write: landed late")
		write.apply()
	}
	p.delayed = nil
	p.fault = ""
}

// retry is what comes of trying the delayed writes again while the fault lasts. A locked
// store is tried with all of them together, and a full one with each in turn.
func (m *model) retry(p *modelProcess) {
	first := slices.IndexFunc(p.delayed, func(w modelWrite) bool { return w.needless == nil || !w.needless() })
	switch {
	case first < 0:
		p.delayed = nil
	case p.fault == stepFill:
		p.delayed = p.delayed[first:]
	}
}
