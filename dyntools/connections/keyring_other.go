//go:build !linux

package connections

func (systemKeyring) reach() error { return nil }
