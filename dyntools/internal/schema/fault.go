package schema

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// explain turns the validator's tree of errors into one line.
func explain(err error) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	faults := appendFaults(nil, invalid, message.NewPrinter(language.English))
	slices.Sort(faults)
	return errors.New(strings.Join(slices.Compact(faults), "; "))
}

func appendFaults(faults []string, e *jsonschema.ValidationError, printer *message.Printer) []string {
	for _, cause := range relevantCauses(e) {
		faults = appendFaults(faults, cause, printer)
	}
	if len(e.Causes) > 0 || len(faults) == maxFaults {
		return faults
	}
	fault := describe(e.ErrorKind, printer)
	if len(e.InstanceLocation) > 0 {
		fault = strings.Join(e.InstanceLocation, ".") + ": " + fault
	}
	return append(faults, fmt.Sprintf("%.*s", maxFaultRunes, fault))
}

// relevantCauses returns the causes of an error that are worth showing. For anyOf and oneOf,
// it drops the alternatives that expect another type of value, unless all of them do.
func relevantCauses(e *jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch e.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		fitting := slices.DeleteFunc(slices.Clone(e.Causes), func(cause *jsonschema.ValidationError) bool {
			for len(cause.Causes) == 1 {
				cause = cause.Causes[0]
			}
			_, other := cause.ErrorKind.(*kind.Type)
			return other && len(cause.InstanceLocation) == len(e.InstanceLocation)
		})
		if len(fitting) > 0 {
			return fitting
		}
	}
	return e.Causes
}

// describe returns the message for one fault. It has its own wording for bounds, because the
// validator's says "want 5" for "at least 5", rounds the number and groups its digits.
func describe(fault jsonschema.ErrorKind, printer *message.Printer) string {
	bound := func(got any, relation string, want any) string {
		return fmt.Sprintf("%s: got %v, want %s %v", fault.KeywordPath()[0], got, relation, want)
	}
	switch k := fault.(type) {
	case *kind.Minimum:
		return bound(decimal(k.Got), "at least", decimal(k.Want))
	case *kind.Maximum:
		return bound(decimal(k.Got), "at most", decimal(k.Want))
	case *kind.ExclusiveMinimum:
		return bound(decimal(k.Got), "more than", decimal(k.Want))
	case *kind.ExclusiveMaximum:
		return bound(decimal(k.Got), "less than", decimal(k.Want))
	case *kind.MultipleOf:
		return bound(decimal(k.Got), "a multiple of", decimal(k.Want))
	case *kind.MinLength:
		return bound(k.Got, "at least", k.Want)
	case *kind.MaxLength:
		return bound(k.Got, "at most", k.Want)
	case *kind.MinItems:
		return bound(k.Got, "at least", k.Want)
	case *kind.MaxItems:
		return bound(k.Got, "at most", k.Want)
	case *kind.MinProperties:
		return bound(k.Got, "at least", k.Want)
	case *kind.MaxProperties:
		return bound(k.Got, "at most", k.Want)
	}
	return fault.LocalizedString(printer)
}

func decimal(number *big.Rat) string {
	places, _ := number.FloatPrec()
	return number.FloatString(places)
}
