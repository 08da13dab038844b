// Package connections gives tools their credentials, and lets a person supply one
// without putting it in the chat: an API key on a loopback page, or an OAuth
// sign-in. docs/connections.md is its manual.
//
// Add each [Config] to a [Set], tell the [Connection] where its secret goes, name
// it in [dyntools.Uses], and give [Set.Toolset] to the runtime ahead of the
// toolsets that use it.
package connections
