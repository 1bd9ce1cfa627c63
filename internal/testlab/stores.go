package testlab

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
)

// Service is a throwaway store or catalog.
type Service struct {
	server
	// URL is where a store's files go, or a catalog's address.
	URL string
	// Env lets tailrace reach the service, and Properties PyIceberg.
	Env        []string
	Properties map[string]string
}

// Close stops the service.
func (s *Service) Close() { s.remove(syscall.SIGKILL) }

// startService runs launch, which must start the process, and cleans up if that fails.
func startService(tool string, launch func(s *Service) error) (*Service, error) {
	server, err := newServer(tool)
	if err != nil {
		return nil, err
	}
	s := &Service{server: server}
	if err := launch(s); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// run starts a program as the current user, who owns the lakes.
func (s *Service) run(ready func() error, program string, arguments ...string) error {
	command := Command(s.Bin, program, arguments...)
	command.Dir, command.Env = s.Dir, append(command.Env, s.Env...)
	return s.start(command, ready)
}

func freePorts(count int) (ports []int, err error) {
	for len(ports) < count && err == nil {
		var port int
		port, err = FreePort()
		ports = append(ports, port)
	}
	return ports, err
}

func loopback(port int) string { return fmt.Sprint("http://127.0.0.1:", port) }

func send(method, url, body string) error {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer, err := io.ReadAll(response.Body); err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return errors.Join(err, fmt.Errorf("%s: %s: %s", url, response.Status, answer))
	}
	return nil
}

// The dummy keys of S3 and Glue. The vended ones are for the bucket that the REST catalog manages.
const (
	AccessKey       = "test"
	SecretKey       = "testtest"
	VendedAccessKey = "vended"
	VendedSecretKey = "vendedvended"
	// NarrowAccessKey may only use the bucket "plain".
	NarrowAccessKey = "narrow"
)

// Seaweed is SeaweedFS: S3 with the bucket "plain", and an Iceberg REST catalog with the bucket "warehouse".
type Seaweed struct {
	*Service
	S3, REST string
}

// StartSeaweed starts SeaweedFS.
func StartSeaweed() (w Seaweed, err error) {
	ports, err := freePorts(8)
	if err != nil {
		return w, err
	}
	w.Service, err = startService("seaweedfs", func(s *Service) error {
		identity := func(key, secret, actions string) string {
			return fmt.Sprintf(`{"name": %q, "credentials": [{"accessKey": %[1]q, "secretKey": %q}], "actions": [%s]}`, key, secret, actions)
		}
		const all = `"Admin", "Read", "Write", "List", "Tagging"`
		if err := s.WriteFile("s3.json", `{"identities": [`+identity(AccessKey, SecretKey, all)+","+identity(VendedAccessKey, VendedSecretKey, all)+","+
			identity(NarrowAccessKey, SecretKey, `"Read:plain", "Write:plain", "List:plain"`)+"]}"); err != nil {
			return err
		}
		arguments := []string{"server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-s3", "-s3.config=s3.json",
			"-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0", fmt.Sprint("-s3.port=", s.Port)}
		for i, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port.iceberg"} {
			arguments = append(arguments, fmt.Sprintf("-%s=%d", name, ports[i]))
		}
		if err := s.run(s.listens, "weed", arguments...); err != nil {
			return err
		}
		shell := Command(s.Bin, "weed", "shell", fmt.Sprintf("-master=127.0.0.1:%d.%d", ports[0], ports[1]))
		shell.Stdin = strings.NewReader("s3tables.bucket -create -name warehouse -account 000000000000\ns3.bucket.create -name plain\n")
		w.S3, w.REST = loopback(s.Port), loopback(ports[7])
		s.URL, s.Env = "s3://plain", append(awsKeys(), "AWS_ENDPOINT_URL_S3="+w.S3)
		s.Properties = map[string]string{"s3.endpoint": w.S3, "s3.access-key-id": AccessKey, "s3.secret-access-key": SecretKey, "s3.region": "us-east-1"}
		return run(shell)
	})
	return w, err
}

func awsKeys() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN=", "AWS_REGION=us-east-1"}
}

// StartGlue starts moto, which emulates Glue. It does not check a table's version id.
func StartGlue() (*Service, error) {
	return startService("moto", func(s *Service) error {
		s.URL, s.Env = "glue", append(awsKeys(), "AWS_ENDPOINT_URL_GLUE="+loopback(s.Port))
		s.Properties = map[string]string{
			"type": "glue", "glue.endpoint": loopback(s.Port), "glue.region": "us-east-1", "glue.access-key-id": AccessKey, "glue.secret-access-key": SecretKey,
		}
		return s.run(s.listens, "moto_server", "-H", "127.0.0.1", "-p", fmt.Sprint(s.Port))
	})
}

// StartGCS starts fake-gcs-server, which emulates Google Cloud Storage.
func StartGCS() (*Service, error) {
	return startService("gcs", func(s *Service) error {
		s.URL, s.Env = "gs://plain", []string{"STORAGE_EMULATOR_HOST=" + loopback(s.Port)}
		s.Properties = map[string]string{"gcs.service.host": loopback(s.Port), "gcs.oauth2.token": "dummy", "gcs.oauth2.token-expires-at": "9999999999999"}
		return s.run(func() error { return send(http.MethodPost, loopback(s.Port)+"/storage/v1/b", `{"name": "plain"}`) },
			"fake-gcs-server", "-scheme=http", "-host=127.0.0.1", fmt.Sprint("-port=", s.Port), "-backend=memory", "-log-level=error", "-external-url="+loopback(s.Port))
	})
}

// StartAzure starts Azurite, Microsoft's emulator of Blob Storage. The container "plain" must be created with Reader.MakeDir.
func StartAzure() (*Service, error) {
	return startService("azurite", func(s *Service) error {
		const account, key = "lab", "ZHVtbXk="
		s.URL, s.Env = "abfs://plain@"+account+".dfs.core.windows.net", []string{
			"AZURITE_ACCOUNTS=" + account + ":" + key,
			fmt.Sprintf("AZURE_STORAGE_CONNECTION_STRING=DefaultEndpointsProtocol=http;AccountName=%s;AccountKey=%s;BlobEndpoint=%s/%[1]s", account, key, loopback(s.Port)),
		}
		authority := fmt.Sprint("127.0.0.1:", s.Port)
		s.Properties = map[string]string{
			"adls.account-name": account, "adls.account-key": key, "adls.blob-storage-authority": authority, "adls.dfs-storage-authority": authority,
			"adls.blob-storage-scheme": "http", "adls.dfs-storage-scheme": "http",
		}
		return s.run(s.listens, "azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", fmt.Sprint(s.Port),
			"--inMemoryPersistence", "--silent", "--disableTelemetry", "--skipApiVersionCheck")
	})
}
