package protocol

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Lenient returns the options with which JSON from a peer or a tool is read, stored and
// written. They let repeated names and bad UTF-8 through. In arguments, the model must
// hear of those from the runtime. In a result, a refusal would lose an outcome.
func Lenient() jsonv2.Options { return lenient }
