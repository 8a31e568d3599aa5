// Runs LanguageTool's own server on a free port of this machine, prints the port, and ends when its input closes.
// So it never outlives Python, even when Python is killed.

import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import org.languagetool.server.HTTPServer;
import org.languagetool.server.HTTPServerConfig;

public class LanguageToolServer {
    public static void main(String[] arguments) throws Exception {
        PrintStream output = System.out;
        System.setOut(System.err);
        int port;
        try (ServerSocket probe = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            port = probe.getLocalPort();
        }
        new HTTPServer(new HTTPServerConfig(port, false), false, "127.0.0.1", null).run();
        output.println(port);
        output.flush();
        while (System.in.read() >= 0) {
            continue;
        }
        Runtime.getRuntime().halt(0);
    }
}
