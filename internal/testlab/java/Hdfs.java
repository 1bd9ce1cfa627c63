import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/**
 * Runs a namenode and a datanode. On a loopback port it hands out what Hadoop's own client reads:
 * a file's bytes, or a directory's names.
 */
class Hdfs {
  public static void main(String[] arguments) throws Exception {
    Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      System.exit(1);
    });
    DefaultMetricsSystem.setMiniClusterMode(true);
    NameNode.format(new HdfsConfiguration());
    NameNode.createNameNode(new String[0], new HdfsConfiguration());
    var datanode = DataNode.createDataNode(new String[0], new HdfsConfiguration());
    while (!datanode.isDatanodeFullyStarted()) {
      Thread.sleep(50);
    }
    var files = new Path("/").getFileSystem(new HdfsConfiguration());
    var gateway = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
    gateway.createContext("/", exchange -> {
      try (exchange) {
        var path = new Path(exchange.getRequestURI().getPath());
        byte[] body;
        try {
          if (files.getFileStatus(path).isDirectory()) {
            var names = new StringBuilder();
            for (var entry : files.listStatus(path)) {
              names.append(entry.getPath().getName()).append('\n');
            }
            body = names.toString().getBytes();
          } else {
            try (var in = files.open(path)) {
              body = in.readAllBytes();
            }
          }
        } catch (IOException missing) {
          exchange.sendResponseHeaders(404, -1);
          return;
        }
        exchange.sendResponseHeaders(200, 0);
        exchange.getResponseBody().write(body);
      }
    });
    gateway.start();
  }
}
