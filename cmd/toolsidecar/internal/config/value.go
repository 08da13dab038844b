package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// count is a whole number above 0.
type count int

func (count) wanted() string { return "a whole number above 0" }

func (c *count) UnmarshalJSON(raw []byte) error {
	number, err := strconv.Atoi(string(raw))
	*c = count(number)
	return positive(number, err)
}

// duration is a string such as "90s" or "7d".
type duration time.Duration

func (duration) wanted() string { return `a duration above 0 such as "30s", "5m", "12h" or "7d"` }

func (d *duration) UnmarshalJSON(raw []byte) error {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return err
	}
	span, err := ParseDuration(text)
	*d = duration(span)
	return err
}

// ParseDuration reads a duration above 0, with Go's units and d for days.
func ParseDuration(text string) (time.Duration, error) {
	span, err := str2duration.ParseDuration(text)
	return span, positive(span, err)
}

// size is a number of bytes, or a string such as "64MiB".
type size int

// sizePattern keeps out commas, which humanize would drop: "1,5MB" is not 15 MB.
const sizePattern = `^[0-9]+(\.[0-9]+)? ?[A-Za-z]*$`

func (size) wanted() string { return `a number of bytes above 0, or a size such as "64MiB"` }

func (s *size) UnmarshalJSON(raw []byte) error {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return (*count)(s).UnmarshalJSON(raw)
	}
	number, err := humanize.ParseBytes(text)
	if plain, _ := regexp.MatchString(sizePattern, text); !plain || number > math.MaxInt {
		return fmt.Errorf("%q is not a size", text)
	}
	*s = size(number)
	return positive(*s, err)
}

func positive[N ~int | ~int64](number N, err error) error {
	if err == nil && number <= 0 {
		return errors.New("it must be above 0")
	}
	return err
}
