package persist

// Ownerless reports whether nobody holds the call and a host is still to hear
// of it, so that it is there to be taken over.
func (r *Record) Ownerless() bool { return r.holder == nobody && r.delivery == owed }
