package proxy

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// No method of Codex shows what thread/inject_items has added, or whether the result of a
// job_status call had reached the history when Codex died. Codex's own file of the thread
// does. It has one JSON object to a line.

// maxRecordLine bounds such a line, which may hold images.
const maxRecordLine = 1 << 30

// findHeardInFile adds to heard the jobs whose outcomes a thread's file has.
func findHeardInFile(path string, heard map[string]bool) error {
	asked := reportCalls{}
	return eachRecord(path, func(line []byte) {
		for _, id := range asked.jobsEndedInRecord(line) {
			heard[id] = true
		}
	})
}

// eachRecord gives visit the lines of a thread's file. It must keep no part of one.
func eachRecord(path string, visit func(line []byte)) error {
	file, err := openThreadFile(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxRecordLine)
	for lines.Scan() {
		visit(lines.Bytes())
	}
	return lines.Err()
}

func openThreadFile(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("there is no file %s", path)
	}
	return os.Open(path)
}

// reportCalls holds the ids of the calls of job_status and job_stop whose results are yet to be read.
type reportCalls map[string]bool

// jobsEndedInRecord returns the jobs whose outcomes the next line adds to the history. Only
// outputs that the sidecar wrote count, since any tool can print the same words.
func (asked reportCalls) jobsEndedInRecord(line []byte) []string {
	// The names of both tools begin as a job's id does.
	if len(asked) == 0 && !bytes.Contains(line, []byte(protocol.JobPrefix)) {
		return nil
	}
	record, err := wire.Decode[struct {
		Item struct {
			Type      string         `json:"type"`
			CallID    string         `json:"call_id"`
			Name      string         `json:"name"`
			Namespace string         `json:"namespace"`
			Output    jsontext.Value `json:"output"`
		} `json:"payload"`
	}](line)
	switch item := record.Item; {
	case err != nil:
	case item.Type == typeCall && item.Namespace == protocol.Namespace && reportsOnJobs(item.Name):
		asked[item.CallID] = true
	case item.Type != typeOutput:
	case item.CallID == "" || strings.HasPrefix(item.CallID, madeUpCallPrefix):
		return jobsEndedIn(firstText(item.Output))
	case asked[item.CallID]:
		delete(asked, item.CallID)
		return jobsReportedIn(firstText(item.Output))
	}
	return nil
}
