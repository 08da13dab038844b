// Package web tests `toolsidecar web` from outside: the built binary, live sidecars and Chromium.
package web
