package codexinfo

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// version has the major, minor and patch numbers.
type version [3]int

func (v version) String() string { return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]) }

func (v version) before(other version) bool { return slices.Compare(v[:], other[:]) < 0 }

// release is a version that conformance/codex runs.
type release struct {
	version version
	// limits are those that the next newer release no longer has.
	limits []string
}

// releases returns the tested versions, newest first. Each also has the limits of the newer ones.
func releases() []release {
	return []release{
		{version: version{0, 177, 3}},
		{version: version{0, 159, 3}, limits: []string{
			"`codex exec`, and so Codex's SDK, cannot run with the tools: this Codex has no `exec --remote`.",
			"A code-mode script gets each result as text, with no isError and no structuredContent.",
			"The model is not shown a tool's output_schema. Results are still checked against it.",
			"A compaction drops a job's outcome from the thread. job_status still has it.",
		}},
		{version: version{0, 142, 5}, limits: []string{
			"Audio in a result is left out, with a note to the model.",
		}},
	}
}

func newest() version { return releases()[0].version }

// judge reports on the output of `codex --version`.
func judge(output string) Report {
	pattern := regexp.MustCompile(`(?m)^codex\S* v?((\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:[-+][\w.+-]{1,64})?)(?:\s|$)`)
	match := pattern.FindStringSubmatch(output)
	if match == nil {
		return Report{Note: fmt.Sprintf("its --version printed %q", excerpt(output))}
	}
	var v version
	for i := range v {
		v[i], _ = strconv.Atoi(match[2+i]) // The pattern admits only short numbers.
	}
	report := Report{Version: match[1]}
	if v == (version{}) {
		report.Note = "It is built from source, so its limits are not known."
		return report
	}
	nearest, limits := nearestRelease(v)
	report.Limits = limits
	switch {
	case report.Version == nearest.String():
		report.Tested = true
	case limits == nil:
		report.Note = fmt.Sprintf("This version is not tested. The newest that is, %s, has no limits.", nearest)
	case v.before(version{nearest[0], nearest[1]}):
		report.Note = fmt.Sprintf("It is older than any tested version, and may not work at all. "+
			"The oldest, %s, has these limits:", nearest)
	default:
		report.Note = fmt.Sprintf("This version is not tested. Expect the limits of %s:", nearest)
	}
	return report
}

// nearestRelease returns the newest release that is not after v, or else the oldest, with
// all of its limits. The patch number makes no difference, as it makes none to the proxy.
func nearestRelease(v version) (nearest version, limits []string) {
	for _, r := range releases() {
		nearest = r.version
		limits = append(limits, r.limits...)
		if !v.before(version{nearest[0], nearest[1]}) {
			break
		}
	}
	return nearest, limits
}
