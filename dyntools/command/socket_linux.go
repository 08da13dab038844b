package command

import (
	"crypto/rand"
	"net"
)

// listen opens an abstract socket, which leaves nothing behind however this
// process ends. It has no permissions: the tokens guard it.
func listen() (net.Listener, error) { return net.Listen("unix", "@toolsidecar-"+rand.Text()) }
