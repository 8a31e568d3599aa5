// Keeps SPICE's models loaded, and answers each line {"test": ..., "refs": [...]} with a line of SPICE's own JSON.
// SPICE's main class loads them on every run, and its output and its cache fail from Java 15 on.

import edu.anu.spice.SceneGraph;
import edu.anu.spice.SpiceParser;
import edu.anu.spice.SpiceStats;
import edu.anu.spice.TupleFilter;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import org.json.simple.JSONObject;
import org.json.simple.parser.JSONParser;

public class SpiceServer extends SpiceParser {
    private static final int CHARACTERS_AT_ONCE = 6000;
    private static final int KEPT_TEXTS = 700_000;
    private static final Map<String, TupleFilter> PARTS = Map.of(
        "Object", TupleFilter.objectFilter,
        "Attribute", TupleFilter.attributeFilter,
        "Relation", TupleFilter.relationFilter,
        "Color", TupleFilter.colorFilter,
        "Cardinality", TupleFilter.cardinalityFilter,
        "Size", TupleFilter.sizeFilter);

    private final Map<String, ArrayList<ArrayList<String>>> parsed = new HashMap<>();

    SpiceServer() {
        super(null, 1, true);
    }

    @Override
    protected Map<String, ArrayList<ArrayList<String>>> loadTuples(List<String> texts) {
        if (parsed.size() > KEPT_TEXTS) {
            parsed.clear();
        }
        List<String> unseen = new ArrayList<>(new LinkedHashSet<>(texts));
        unseen.removeIf(parsed::containsKey);
        parsed.putAll(generateTuples(unseen));
        return parsed;
    }

    private String answer(String caption, List<String> references) {
        SceneGraph truth = parseCaptions(references, List.of(references.size())).get(0);
        SpiceStats stats = new SpiceStats(PARTS, true);
        stats.score(0, parseCaptions(List.of(caption)).get(0), truth, true);
        return stats.toJSONString();
    }

    public static void main(String[] arguments) {
        try {
            serve();
        } catch (Throwable error) {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    @SuppressWarnings("unchecked")
    private static void serve() throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        SpiceServer server = new SpiceServer();
        for (String line = input.readLine(); line != null && !output.checkError(); line = input.readLine()) {
            // CoreNLP spreads a list of texts over the cores, so the requests that are waiting are parsed together.
            List<JSONObject> requests = new ArrayList<>(List.of((JSONObject) new JSONParser().parse(line)));
            for (int size = line.length(); size < CHARACTERS_AT_ONCE && input.ready(); size += line.length()) {
                line = input.readLine();
                requests.add((JSONObject) new JSONParser().parse(line));
            }
            List<String> texts = new ArrayList<>();
            for (JSONObject request : requests) {
                texts.add((String) request.get("test"));
                texts.addAll((List<String>) request.get("refs"));
            }
            server.loadTuples(texts);
            for (JSONObject request : requests) {
                output.println(server.answer((String) request.get("test"), (List<String>) request.get("refs")));
            }
        }
    }
}
