// Package responses tests the example host for the Responses API: OpenAI's own
// client and the built binary, with a scripted provider on loopback. Run `npm ci`
// in conformance/peers first; without that or node the tests skip, or fail if CI
// is true.
package responses
