package connections

// The types of connection.
const (
	APIKey = "api_key"
	OAuth  = "oauth"
)

// The stores of what is entered.
const (
	Keyring = "keyring"
	File    = "file"
)

// Config describes a connection.
type Config struct {
	Name string
	// Type is [APIKey] or [OAuth].
	Type string
	// Description is for the person who signs in, and for the model.
	Description string
	// Env is the variable in which a command gets the secret.
	Env string
	// Header carries the secret over HTTP, after Prefix. The default is
	// Authorization. A nil Prefix is "Bearer " for that header, and none for others.
	Header string
	Prefix *string
	// AllowHTTP lets secrets go over plain HTTP to other machines.
	AllowHTTP bool
	// Approval has a person confirm a credential that came through a link, since
	// the model can open that link too. It is on unless it points to false.
	Approval *bool
	// ConfigureTool is named to the model in each failure. It must exist.
	ConfigureTool string
	// Store is [Keyring], the default, or [File].
	Store string

	// FromEnv or FromCommand gives the key while none has been entered. The
	// command runs in Dir, with no shell.
	FromEnv     string
	FromCommand []string
	Dir         string
	// HelpURL is where a person gets a key.
	HelpURL string

	// The authorization server is that at AuthorizationURL and TokenURL, else the
	// one that Issuer describes, else the one that the resource names.
	Issuer, AuthorizationURL, TokenURL string
	// Without a ClientID, a client is registered at sign-in.
	ClientID, ClientSecretEnv string
	// ClientAuth says how the client's secret is sent: "basic" or "post".
	ClientAuth string
	Scopes     []string
	// Resource is the resource parameter; "" sends none. If it is nil, it is the
	// server given to [Connection.BindResource].
	Resource *string
	// AuthorizationParams are added to the sign-in link.
	AuthorizationParams map[string]string
}
