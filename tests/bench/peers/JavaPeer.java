import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.AsyncAnnotationBeanPostProcessor;
import org.springframework.scheduling.annotation.AsyncResult;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;

/** JavaPeer spring|jdk WORKLOAD: the per-call workloads of workloads.c, through Spring's proxy or
 *  straight on its executor. The queue has no bound, and a String needs no copy. */
public class JavaPeer {
    static final int BURST = 200_000, PRODUCERS = 4, FAN = 1000, TRIPS = 500;
    static final String TEXT = "thirty-one characters of text.!";
    static final AtomicLong left = new AtomicLong();
    static final Semaphore noneLeft = new Semaphore(0);
    static Calls calls;

    public interface Calls {
        void tiny(int number, String text);

        Future<Integer> echo(int number, String text);
    }

    public static class Bodies implements Calls {
        @Async("pool")
        public void tiny(int number, String text) {
            if (text.charAt(30) == '!' && left.decrementAndGet() == 0)
                noneLeft.release();
        }

        @Async("pool")
        public Future<Integer> echo(int number, String text) {
            return new AsyncResult<>(number + text.charAt(0));
        }
    }

    record WithoutProxy(ExecutorService pool, Bodies bodies) implements Calls {
        public void tiny(int number, String text) {
            pool.execute(() -> bodies.tiny(number, text));
        }

        public Future<Integer> echo(int number, String text) {
            return pool.submit(() -> number + text.charAt(0));
        }
    }

    static Calls proxyOn(ThreadPoolTaskExecutor pool) {
        var beans = new GenericApplicationContext();
        beans.getBeanFactory().registerSingleton("pool", pool);
        beans.registerBeanDefinition("proxies", new RootBeanDefinition(AsyncAnnotationBeanPostProcessor.class));
        beans.registerBeanDefinition("bodies", new RootBeanDefinition(Bodies.class));
        beans.refresh();
        return (Calls) beans.getBean("bodies");
    }

    static int fire(int producers) {
        left.set(BURST);
        Runnable share = () -> {
            for (int i = 0; i < BURST / producers; i++)
                calls.tiny(i, TEXT);
        };
        for (int i = 1; i < producers; i++)
            new Thread(share).start();
        share.run();
        noneLeft.acquireUninterruptibly();
        return BURST;
    }

    static int collect(int rounds, int width) throws Exception {
        var futures = new Future<?>[width];
        for (int round = 0; round < rounds; round++) {
            for (int i = 0; i < width; i++)
                futures[i] = calls.echo(i, TEXT);
            for (int i = 0; i < width; i++) {
                if (!futures[i].get().equals(i + TEXT.charAt(0)))
                    throw new AssertionError("a wrong result");
            }
        }
        return rounds * width;
    }

    static double timePerCall(Callable<Integer> round, double limit) throws Exception {
        long start = System.nanoTime(), count = 0;
        while (System.nanoTime() - start < limit)
            count += round.call();
        return (double) (System.nanoTime() - start) / count;
    }

    public static void main(String[] arguments) throws Exception {
        java.util.logging.LogManager.getLogManager().reset();
        var pool = new ThreadPoolTaskExecutor();
        pool.setCorePoolSize(2);
        pool.setDaemon(true);
        pool.initialize();
        calls = arguments[0].equals("spring") ? proxyOn(pool) : new WithoutProxy(pool.getThreadPoolExecutor(), new Bodies());
        Callable<Integer> round = switch (arguments[1]) {
            case "fire" -> () -> fire(1);
            case "fire4p" -> () -> fire(PRODUCERS);
            case "roundtrip" -> () -> collect(TRIPS, 1);
            default -> () -> collect(1, FAN);
        };
        timePerCall(round, 9e8); // for the JIT
        System.out.printf(Locale.ROOT, "%s %.1f%n", arguments[1], timePerCall(round, 3e8));
    }
}
