package fence

// MoveThread moves the tasks of a thread to a workspace.
func (f *Fence[T]) MoveThread(workspace, threadID string) {
	if t := f.threads[threadID]; t != nil {
		f.leaveWorkspace(t)
		f.joinWorkspace(t, workspace)
	}
}
