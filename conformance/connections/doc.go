// Package connections tests keys and sign-ins from outside: the built binary,
// Chromium, a real authorization server (oidc-provider) and a real keyring (GNOME's,
// on a bus of its own). With SCREENSHOTS set to a folder, the pages are saved there.
package connections
