import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.TSetIpAddressProcessor;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves a Hive metastore on a loopback port. Hive's own main class listens on all interfaces. */
class Metastore {
  public static void main(String[] arguments) throws Exception {
    var settings = new HiveConf();
    TxnDbUtil.prepDb(settings);
    var processor = new TSetIpAddressProcessor<>(HiveMetaStore.newRetryingHMSHandler("lab", settings, false));
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
    new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(processor)).serve();
  }
}
