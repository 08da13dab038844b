//go:build unix

package reload

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkReload measures the time from saving a config until `serve` says that its tools have changed.
func BenchmarkReload(b *testing.B) {
	for _, count := range []int{10, 1000} {
		b.Run(fmt.Sprint(count, " tools"), func(b *testing.B) {
			var others strings.Builder
			for i := range count - 1 {
				others.WriteString(says(fmt.Sprint("tool", i), "the same"))
			}
			m := newMachine(b, others.String())
			d := m.serve()
			var slowest time.Duration
			for version := 0; b.Loop(); version++ {
				start := time.Now()
				m.write(userConfig, others.String()+says("changing", fmt.Sprint(version)))
				d.await("tools/changed")
				slowest = max(slowest, time.Since(start))
			}
			b.ReportMetric(slowest.Seconds(), "slowest-s")
		})
	}
}
