package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxGrowth bounds the bytes that spelling out adds to one value, since six
// characters can stand for thousands of digits.
const maxGrowth = 1 << 20

// speller writes integers such as 3.0 and 1e1 in plain digits. JSON Schema takes
// them for integers, and few programs do.
type speller struct {
	changed bool
	growth  int
	err     error
}

// hasOddNumber reports whether value has a number that is not in plain digits.
func hasOddNumber(value any) bool {
	switch value := value.(type) {
	case json.Number:
		return strings.ContainsAny(string(value), ".eE") || value == "-0"
	case []any:
		return slices.ContainsFunc(value, hasOddNumber)
	case map[string]any:
		for _, member := range value {
			if hasOddNumber(member) {
				return true
			}
		}
	}
	return false
}

// spell returns a copy of value, to which any of the schemas may apply.
func (sp *speller) spell(schemas []*jsonschema.Schema, value any) any {
	if schemas = withParts(nil, schemas...); len(schemas) == 0 || sp.err != nil {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		object := maps.Clone(value)
		for name, member := range value {
			object[name] = sp.spell(memberSchemas(schemas, name), member)
		}
		return object
	case []any:
		array := slices.Clone(value)
		for i, item := range value {
			array[i] = sp.spell(itemSchemas(schemas, i), item)
		}
		return array
	case json.Number:
		if hasOddNumber(value) && slices.ContainsFunc(schemas, takesInteger) {
			return sp.digits(value)
		}
	}
	return value
}

func (sp *speller) digits(number json.Number) json.Number {
	exact, ok := new(big.Rat).SetString(string(number))
	if !ok || !exact.IsInt() {
		return number
	}
	digits := exact.RatString()
	if sp.changed, sp.growth = true, sp.growth+len(digits)-len(number); len(digits) > maxDigits {
		sp.err = fmt.Errorf("the integer %.40s has more than %d digits", number, maxDigits)
	} else if sp.growth > maxGrowth {
		sp.err = errors.New("its integers are too long to write out")
	}
	return json.Number(digits)
}

func takesInteger(s *jsonschema.Schema) bool {
	return s.Types != nil && slices.Contains(s.Types.ToStrings(), "integer")
}

// withParts adds schemas to a set, with those that they apply to the same value.
func withParts(set []*jsonschema.Schema, schemas ...*jsonschema.Schema) []*jsonschema.Schema {
	for _, s := range schemas {
		if s != nil && !slices.Contains(set, s) {
			set = withParts(append(set, s), s.Ref, s.Then, s.Else)
			set = withParts(set, slices.Concat(s.AllOf, s.AnyOf, s.OneOf)...)
		}
	}
	return set
}

func memberSchemas(schemas []*jsonschema.Schema, name string) (found []*jsonschema.Schema) {
	for _, s := range schemas {
		others, _ := s.AdditionalProperties.(*jsonschema.Schema)
		for pattern, property := range s.PatternProperties {
			if pattern.MatchString(name) {
				found, others = append(found, property), nil
			}
		}
		found = append(found, cmp.Or(s.Properties[name], others))
	}
	return found
}

func itemSchemas(schemas []*jsonschema.Schema, i int) (found []*jsonschema.Schema) {
	for _, s := range schemas {
		positions, _ := s.Items.([]*jsonschema.Schema) // as older drafts have them
		older, _ := s.Items.(*jsonschema.Schema)
		if positions = slices.Concat(positions, s.PrefixItems); i < len(positions) {
			found = append(found, positions[i])
		} else {
			found = append(found, s.Items2020, older)
		}
	}
	return found
}
