package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

type azureContainer struct{ client *container.Client }

func (l *Listing) addAzure(ctx context.Context, name, prefix string) error {
	client, err := openAzure(name, l.transport(isMetadata))
	if err == nil {
		err = l.addBucket(ctx, azureContainer{client}, prefix)
	}
	if err != nil {
		return fmt.Errorf("az://%s/%s: %w", name, prefix, withoutAddress(err))
	}
	return nil
}

// azureAccount holds the settings of the Azure command line.
type azureAccount struct{ connectionString, name, key, token, endpoint string }

// readAzureAccount reads the environment if that names an account, and otherwise the config
// file. It never mixes the two, so that one account's key is not sent to another.
func readAzureAccount() (azureAccount, error) {
	read := func(get func(name string) string) azureAccount {
		return azureAccount{
			connectionString: get("connection_string"),
			name:             cmp.Or(get("account"), get("account_name")),
			key:              cmp.Or(get("key"), get("account_key")),
			token:            get("sas_token"),
			endpoint:         get("service_endpoint"),
		}
	}
	named := func(a azureAccount) bool { return cmp.Or(a.connectionString, a.name, a.endpoint) != "" }
	if a := read(func(name string) string { return os.Getenv("AZURE_STORAGE_" + strings.ToUpper(name)) }); named(a) {
		return a, nil
	}
	path := os.Getenv("AZURE_CONFIG_DIR")
	if path != "" {
		path = filepath.Join(path, "config")
	}
	storage, err := readProfile(path, ".azure/config", "storage")
	if err != nil {
		return azureAccount{}, err
	}
	if a := read(func(name string) string { return storage.Key(name).String() }); named(a) {
		return a, nil
	}
	return azureAccount{}, errors.New("no account is named; set AZURE_STORAGE_CONNECTION_STRING, " +
		"or AZURE_STORAGE_ACCOUNT with AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN")
}

func openAzure(name string, transport http.RoundTripper) (*container.Client, error) {
	a, err := readAzureAccount()
	if err != nil {
		return nil, err
	}
	var options container.ClientOptions
	options.Transport = &http.Client{Transport: transport}
	options.Retry.RetryDelay = 200 * time.Millisecond
	if a.connectionString != "" {
		connection := expandEmulator(strings.TrimSpace(a.connectionString))
		return container.NewClientFromConnectionString(connection, name, &options)
	}
	address, err := url.JoinPath(cmp.Or(a.endpoint, "https://"+a.name+".blob.core.windows.net"), name)
	switch {
	case err != nil:
		return nil, err
	case a.key != "":
		key, err := container.NewSharedKeyCredential(a.name, a.key)
		if err != nil {
			return nil, errors.New("the account's key, from AZURE_STORAGE_KEY or the Azure config, is not base64")
		}
		return container.NewClientWithSharedKeyCredential(address, key, &options)
	case a.token != "":
		address += "?" + strings.TrimPrefix(a.token, "?")
	}
	return container.NewClientWithNoCredential(address, &options)
}

// expandEmulator replaces the shorthand for a local emulator, which the library does not know,
// with the account and the key that every emulator has.
func expandEmulator(connection string) string {
	if !strings.EqualFold(strings.TrimRight(connection, ";"), "UseDevelopmentStorage=true") {
		return connection
	}
	return "BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;AccountName=devstoreaccount1;" +
		"AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
}

func (c azureContainer) list(ctx context.Context, prefix string) iter.Seq2[object, error] {
	return func(yield func(object, error) bool) {
		options := &container.ListBlobsFlatOptions{Prefix: &prefix, MaxResults: new(int32(1000))}
		pages := c.client.NewListBlobsFlatPager(options)
		for pages.More() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(object{}, explainAzure(err))
				return
			}
			if page.Segment == nil {
				yield(object{}, errNoListing)
				return
			}
			for _, blob := range page.Segment.BlobItems {
				if !yield(azureObject(blob), nil) {
					return
				}
			}
		}
	}
}

func azureObject(blob *container.BlobItem) object {
	properties := valueOf(blob.Properties)
	o := object{valueOf(blob.Name), string(valueOf(properties.ETag)), valueOf(properties.ContentLength)}
	if valueOf(properties.ResourceType) == "directory" { // in an account with a hierarchical namespace
		o.key += "/"
	}
	return o
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func (c azureContainer) open(ctx context.Context, key string) (io.ReadCloser, error) {
	response, err := c.client.NewBlobClient(key).DownloadStream(ctx, nil)
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		switch refusal.ErrorCode {
		case "BlobNotFound", "BlobArchived", "BlobBeingRehydrated", "BlobUsesCustomerSpecifiedEncryption",
			"AuthorizationPermissionMismatch", // the listing went through, so the credential is sound
			"KeyVaultEncryptionKeyNotFound", "KeyVaultVaultNotFound", "KeyVaultAccessTokenCannotBeAcquired":
			return nil, &Unreadable{explainAzure(err)}
		}
	}
	return response.Body, explainAzure(err)
}

// explainAzure keeps a refusal's code and not its text, which may quote a signature.
func explainAzure(err error) error {
	refusal, ok := errors.AsType[*azcore.ResponseError](err)
	switch {
	case !ok:
		return withoutAddress(err)
	case refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden:
		const variables = "AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN"
		return fmt.Errorf("the server answered %d %s; check %s", refusal.StatusCode, refusal.ErrorCode, variables)
	}
	return fmt.Errorf("the server answered %d %s", refusal.StatusCode, refusal.ErrorCode)
}
