package imagegen

import (
	"strings"
	"testing"
	"time"
)

func TestModelIsReportedFromItsShutdownDate(t *testing.T) {
	dates := map[string]string{
		"dall-e-3":                 "2026-05-12",
		"gpt-image-1":              "2026-10-23",
		"gpt-image-1-mini":         "2026-12-01",
		"gpt-image-1.5-2025-12-16": "2026-12-01",
		"chatgpt-image-latest":     "2026-12-01",
		"gpt-image-2":              "2027-02-10",
		"gpt-image-2-2026-04-21":   "2027-02-10",
	}
	for model, date := range dates {
		day, err := time.Parse(time.DateOnly, date)
		if err != nil {
			t.Fatal(err)
		}
		config := Config{Model: model}
		if err := config.CheckShutdown(day.Add(-time.Second)); err != nil {
			t.Errorf("%s, just before its date: %v", model, err)
		}
		if err := config.CheckShutdown(day); err == nil || !strings.Contains(err.Error(), date) {
			t.Errorf("%s, on its date: %v", model, err)
		}
	}
}

func TestModelWithNoDateIsNeverReported(t *testing.T) {
	future := time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, model := range []string{"", "gpt-image-2.6-sunburst", "gpt-image-2.5-flare-2026-09-08", "gpt-image-10", "mine"} {
		if err := (Config{Model: model}).CheckShutdown(future); err != nil {
			t.Errorf("%q: %v", model, err)
		}
	}
}
