package connections

import "github.com/godbus/dbus/v5"

// reach comes before each use, since go-keyring launches a bus where it finds none.
func (systemKeyring) reach() error {
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return err
	}
	return bus.Close()
}
