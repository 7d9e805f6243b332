/* mail.h: an ordinary header. */
void send_mail(const char *to);
void send_mail_now(const char *to);
double postage(int grams);
