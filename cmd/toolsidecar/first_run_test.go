package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
)

func TestEachExampleOfTheStarterLoads(t *testing.T) {
	comment := regexp.MustCompile(`(?m)^#( |$)`)
	texts := []string{starterConfig, comment.ReplaceAllString(starterConfig, "")}
	for paragraph := range strings.SplitSeq(starterConfig, "\n\n") {
		if comment.MatchString(paragraph) {
			texts = append(texts, strings.Replace(starterConfig, paragraph, comment.ReplaceAllString(paragraph, ""), 1))
		}
	}
	if len(texts) < 5 {
		t.Fatalf("only %d examples were found", len(texts)-2)
	}
	for _, text := range texts {
		cfg, err := config.Parse("config.toml", []byte(text))
		if err != nil {
			t.Fatalf("%v, in:\n%s", err, text)
		}
		for _, warning := range cfg.Warnings() {
			if !strings.Contains(warning.Error(), "PATH") { // An example's program need not be installed.
				t.Errorf("%v, in:\n%s", warning, text)
			}
		}
	}
}
