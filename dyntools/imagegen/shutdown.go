package imagegen

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// shutdownDate returns the day from which OpenAI no longer serves a model, or "" if
// it has announced none. A dated snapshot goes with its model. The dates are those
// in the reference of the openai package for Node, 7.79.0.
func shutdownDate(model string) string {
	snapshot := regexp.MustCompile(`-\d{4}-\d{2}-\d{2}$`)
	switch snapshot.ReplaceAllString(model, "") {
	case "dall-e-2", "dall-e-3":
		return "2026-05-12"
	case "gpt-image-1":
		return "2026-10-23"
	case "gpt-image-1.5", "gpt-image-1-mini", "chatgpt-image-latest":
		return "2026-12-01"
	case "gpt-image-2":
		return "2027-02-10"
	}
	return ""
}

func (c Config) model() string { return cmp.Or(strings.TrimSpace(c.Model), defaultModel) }

// CheckShutdown returns an error if OpenAI has shut the model down by that time.
// That is no fault of the config, since another server may still have the model.
func (c Config) CheckShutdown(now time.Time) error {
	date := shutdownDate(c.model())
	if date == "" || now.UTC().Format(time.DateOnly) < date {
		return nil
	}
	return fmt.Errorf("OpenAI shut %s down on %s, so its calls will fail; use a later model, such as %s",
		c.model(), date, defaultModel)
}
