// Package reload tests from the outside how doors follow a config that changes, and what they trust.
package reload
