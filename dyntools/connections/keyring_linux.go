package connections

import "github.com/godbus/dbus/v5"

// reach checks that there is a session bus. It is called before each use of the keyring,
// because go-keyring would launch a bus if it found none.
func (systemKeyring) reach() error {
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return err
	}
	return bus.Close()
}
