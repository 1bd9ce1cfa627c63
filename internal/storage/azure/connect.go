package azure

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

const credentials = "AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN, az login, or the identity of the pod or machine"

// New returns the container that CONTAINER@ACCOUNT.dfs.core.windows.net names.
// What a catalog has vended, under Iceberg's names, goes before Azure's own settings.
func New(authority string, vended map[string]string) (storage.FileSystem, error) {
	name, host, ok := strings.Cut(authority, "@")
	if !ok {
		return nil, problem.New("%s names no container", authority).Fix("write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")
	}
	client, err := connect(name, host, vended)
	if err != nil {
		return nil, problem.New("Azure's credentials cannot be used: %v", err).Fix("check %s", credentials)
	}
	return storage.Objects{Bucket: bucket{client}, Credentials: credentials}, nil
}

func connect(name, host string, vended map[string]string) (*container.Client, error) {
	account, _, _ := strings.Cut(host, ".")
	address := "https://" + strings.Replace(host, ".dfs.", ".blob.", 1) + "/" + name
	options := &container.ClientOptions{}
	options.PerCallPolicies = []policy.Policy{hideToken{}}
	vendedToken := cmp.Or(vended["adls.sas-token."+host], vended["adls.sas-token."+account])
	connection, key := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGE_KEY")
	switch token := cmp.Or(vendedToken, os.Getenv("AZURE_STORAGE_SAS_TOKEN")); {
	case vendedToken == "" && connection != "":
		if !strings.Contains(connection, account) {
			return nil, errors.New("the connection string is not for account " + account)
		}
		return container.NewClientFromConnectionString(connection, name, options)
	case vendedToken == "" && key != "":
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	case token != "":
		return container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(token, "?"), options)
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, credential, options)
}

// hideToken takes the query, which may be a SAS token, out of network errors.
type hideToken struct{}

func (hideToken) Do(request *policy.Request) (*http.Response, error) {
	response, err := request.Next()
	if failure, ok := errors.AsType[*url.Error](err); ok {
		failure.URL, _, _ = strings.Cut(failure.URL, "?")
	}
	return response, err
}
