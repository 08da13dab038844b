// Package images tests the image tools of the built binary against a loopback
// stand-in for OpenAI's Images API, and the stand-in against OpenAI's own client.
package images
